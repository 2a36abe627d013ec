#include "arch/ticks.h"

#include "arch/arch.h"
#include "base/clock.h"

/* The closest of a few, since the thread may be preempted between the two clocks. */
static struct ticks_reading read_both(void)
{
    struct ticks_reading best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int tries = 0; tries < 3; tries++) {
        uint64_t before = arch->read_ticks();
        uint64_t time = clock_now();
        uint64_t width = arch->read_ticks() - before;
        if (width <= narrowest)
            best = (struct ticks_reading){before + width / 2, time};
        narrowest = MIN(narrowest, width);
    }
    return best;
}

struct ticks ticks_begin(void)
{
    struct ticks_reading now = read_both();
    return (struct ticks){.first = now, .latest = now};
}

uint64_t ticks_to_time(struct ticks *ticks, uint64_t stamp)
{
    if (stamp > ticks->latest.ticks) {
        ticks->latest = read_both();
        ticks->tick_time = (double)(ticks->latest.time - ticks->first.time) /
                           (double)MAX(ticks->latest.ticks - ticks->first.ticks, 1U);
    }
    uint64_t age = ticks->latest.ticks - MIN(MAX(stamp, ticks->first.ticks), ticks->latest.ticks);
    return ticks->latest.time - (uint64_t)((double)age * ticks->tick_time);
}
