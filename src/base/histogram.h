/* Counts of values, for quantiles that are at most 1/32 too high. All zero is empty. */
#pragma once

#include "base/core.h"

enum {
    HISTOGRAM_STEP_BITS = 5,
    HISTOGRAM_STEPS = 1 << HISTOGRAM_STEP_BITS, /* in each power of two */
};

struct histogram {
    uint64_t count;
    uint64_t max;
    uint64_t bins[(65 - HISTOGRAM_STEP_BITS) * HISTOGRAM_STEPS];
};

/* For those who keep bins of their own. */
size_t histogram_bin_of(uint64_t value);
uint64_t histogram_largest_in(size_t bin);

void histogram_add(struct histogram *histogram, uint64_t value);

/* A value that at least this percentage of all values do not exceed. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
