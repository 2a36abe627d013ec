/* A periodic load: for 100 periods of 40 ms, four functions take turns by the clock. */
#include "check.h"

#include <time.h>

enum {
    PHASE_MS = 10,
    TOTAL_MS = 4000,
};

static volatile int current;

#define PHASE(number)                       \
    OPAQUE static void phase_##number(void) \
    {                                       \
        current = number;                   \
    }

PHASE(0)
PHASE(1)
PHASE(2)
PHASE(3)

static size_t milliseconds(void)
{
    struct timespec now;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    return (size_t)(now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

int main(void)
{
    static void (*const phases[])(void) = {phase_0, phase_1, phase_2, phase_3};
    for (size_t start = milliseconds(), now = start; now < start + TOTAL_MS; now = milliseconds()) {
        phases[now / PHASE_MS % LENGTH(phases)]();
        usleep(100);
    }
    return 0;
}
