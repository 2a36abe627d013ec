/* Calls into the vDSO, by entries whose path does not depend on the time. */
#include "check.h"

#include <sched.h>
#include <time.h>

int main(void)
{
    unsigned cpu, node;
    struct timespec resolution;
    CHECK(getcpu(&cpu, &node) == 0);
    CHECK(clock_getres(CLOCK_MONOTONIC, &resolution) == 0);
    CHECK(resolution.tv_nsec > 0);
    return 0;
}
