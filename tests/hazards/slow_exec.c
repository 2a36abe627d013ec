/* slow_exec COMMAND...: runs the command as soon as the first window opens. There is so much memory
 * to free that the exec outlasts a short window. */
#include "check.h"
#include "self.h"

#include <sys/mman.h>

enum {
    BALLAST_SIZE = 256 << 20
};

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    int protection = PROT_READ | PROT_WRITE;
    void *ballast = mmap(NULL, BALLAST_SIZE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(ballast != MAP_FAILED);
    (void)madvise(ballast, BALLAST_SIZE, MADV_NOHUGEPAGE); /* fails if there are none anyway */
    memset(ballast, 1, BALLAST_SIZE);
    CHECK(dprintf(STDOUT_FILENO, "ready\n") > 0);
    while (!self_has_cache())
        CHECK(usleep(200) == 0);
    CHECK(execv(argv[1], argv + 1) == 0);
}
