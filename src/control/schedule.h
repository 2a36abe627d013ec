/* When windows open. Time is cut into periods, and each has one window at a random place in it:
 * the share of time in windows is exact, and no periodic load can keep out of them. */
#pragma once

#include "control/settings.h"

struct schedule {
    const struct settings *settings;
    uint64_t period_start;
    uint64_t opens_at;
};

/* The first window opens at once. */
struct schedule schedule_start(const struct settings *settings, uint64_t now);

/* Moves on to the next window. Periods that have passed are skipped. */
void schedule_advance(struct schedule *schedule, uint64_t now);
