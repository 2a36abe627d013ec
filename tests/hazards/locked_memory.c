/* After mlockall, each new mapping is filled and pinned. perch's must not swell the process. */
#include "hazard.h"

#include <sys/mman.h>

enum {
    MAX_RESIDENT_KIB = 256 << 10
};

static void check_size(void)
{
    hazard_busy();
    CHECK(hazard_peak_resident_kib() < MAX_RESIDENT_KIB);
}

int main(void)
{
    CHECK(mlockall(MCL_FUTURE) == 0);
    hazard_may_refuse();
    hazard_repeat(check_size);
    return hazard_passed();
}
