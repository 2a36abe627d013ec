/* Counts branches without visiting each one.
 *
 * A token that starts from the same place always stands for the same branches, and ends at the
 * same place. So the counter replays each such pair, a stride, once to learn where it leads, then
 * only counts how often it recurs, and replays it once more to credit its edges and runs. */
#pragma once

#include "profile/profile.h"

enum {
    COUNTER_MAX_STRIDES = 1 << 20
};

/* Adds to the profile's edges, runs and by_thread, and sets its totals. To bound memory, strides
 * are credited and forgotten whenever a segment leaves more than `max_strides` of them. */
void counter_run(struct trace *trace, struct profile *profile, size_t max_strides);
