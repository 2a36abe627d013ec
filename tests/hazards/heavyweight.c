/* The process that the OOM killer would choose, with many threads that fill their rings. */
#include "hazard.h"

#include <sys/mman.h>

enum {
    BALLAST = 64 << 20,
    THREADS = 32,
};

static void work_and_rest(void)
{
    hazard_busy();
    hazard_sleep(2000);
}

int main(void)
{
    memset(hazard_map(BALLAST, PROT_READ | PROT_WRITE), 1, BALLAST);
    for (int i = 0; i < THREADS; i++)
        hazard_spawn(work_and_rest);
    hazard_repeat(hazard_idle);
    return hazard_passed();
}
