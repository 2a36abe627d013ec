/* scribbler SEED: writes noise over what perch has put in its writable mappings.
 * It may well crash itself. What matters is that perch does not crash. */
#include "hazard.h"

#include <stdlib.h>
#include <sys/uio.h>

/* Goes through the kernel, since the mapping may vanish. */
static void scribble_over(char *start, char *end)
{
    long words[512];
    for (char *page = start; page < end && page < start + (16 << 20); page += sizeof words) {
        struct iovec here = {words, sizeof words}, there = {page, sizeof words};
        if (process_vm_readv(getpid(), &here, 1, &there, 1, 0) != sizeof words)
            return;
        for (size_t i = 0; i < LENGTH(words); i++)
            if (words[i] != 0 && random() % 4 == 0)
                words[i] = mrand48() * mrand48() >> random() % 64;
        process_vm_writev(getpid(), &here, 1, &there, 1, 0);
    }
}

static void find_and_scribble(void)
{
    char line[512], permissions[5];
    void *start, *end;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps)) {
        CHECK(sscanf(line, "%p-%p %4s", &start, &end, permissions) == 3);
        if (strstr(line, "memfd:perch") && permissions[1] == 'w') {
            hazard_sleep(20000); /* lets perch settle in */
            scribble_over(start, end);
        }
    }
    fclose(maps);
    hazard_idle();
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    srandom((unsigned)atoi(argv[1]));
    srand48(random());
    hazard_spawn(hazard_busy);
    hazard_repeat(find_and_scribble);
    return hazard_passed();
}
