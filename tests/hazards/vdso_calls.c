/* The vDSO is traced, and reads the kernel's live data rather than a copy. */
#include "hazard.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>

static uint64_t by_system_call(void)
{
    struct timespec now;
    CHECK(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now) == 0);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void read_clocks(void)
{
    uint64_t before = by_system_call();
    uint64_t now = hazard_microseconds();
    CHECK(before <= now && now <= by_system_call());

    struct timeval wall;
    time_t coarse = time(NULL);
    CHECK(gettimeofday(&wall, NULL) == 0 && wall.tv_sec >= coarse && wall.tv_sec - coarse < 100);
    CHECK(sched_getcpu() >= 0);
}

int main(void)
{
    hazard_must_trace("[vdso]");
    hazard_repeat(read_clocks);
    return hazard_passed();
}
