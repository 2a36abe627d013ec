/* Turns the CPU's ticks into the trace's time, along a line through two readings of both: one from
 * before any stamp, and a recent one. */
#pragma once

#include "base/core.h"

struct ticks_reading {
    uint64_t ticks;
    uint64_t time;
};

struct ticks {
    struct ticks_reading first;
    struct ticks_reading latest;
    double tick_time;
};

struct ticks ticks_begin(void);

/* The ticks come from the target. Whatever they are, the result lies between then and now. */
uint64_t ticks_to_time(struct ticks *ticks, uint64_t stamp);
