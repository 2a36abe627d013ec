/* Replaces itself while perch is not looking. The next window finds it in a large transfer, which
 * the interrupt cuts short, and the cache that could have finished the transfer is gone. */
#include "hazard.h"
#include "self.h"

#include <sys/random.h>

static char *path;

static void transfer_and_exec(void)
{
    static char buffer[1 << 20];
    CHECK(getrandom(buffer, sizeof buffer, 0) == sizeof buffer);
    if (self_is_between_windows()) {
        CHECK(dprintf(STDOUT_FILENO, "exec\n") > 0);
        CHECK(execl(path, path, (char *)NULL) == 0);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 1);
    path = argv[0];
    hazard_repeat(transfer_and_exec);
    return hazard_passed();
}
