/* Locks all its memory once, while perch is not looking. That takes in perch's mappings. */
#include "hazard.h"
#include "self.h"

#include <sys/mman.h>

OPAQUE static void after_locking(void)
{
    hazard_idle();
}

int main(void)
{
    while (hazard_running() && !self_is_between_windows())
        hazard_idle();
    CHECK(mlockall(MCL_CURRENT) == 0);
    CHECK(dprintf(STDOUT_FILENO, "locked\n") > 0);
    hazard_repeat(after_locking);
    return hazard_passed();
}
