/* After mlockall, each new mapping is filled and pinned. perch's must not swell the process. */
#include "hazard.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum {
    MAX_RESIDENT_KIB = 256 << 10
};

static void check_size(void)
{
    struct rusage usage;
    hazard_busy();
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss < MAX_RESIDENT_KIB);
}

int main(void)
{
    CHECK(mlockall(MCL_FUTURE) == 0);
    hazard_may_refuse();
    hazard_repeat(check_size);
    return hazard_passed();
}
