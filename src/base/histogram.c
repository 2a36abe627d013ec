#include "base/histogram.h"

void histogram_add(struct histogram *histogram, uint64_t value)
{
    unsigned shift = 63 - HISTOGRAM_STEP_BITS - (unsigned)__builtin_clzll(value | HISTOGRAM_STEPS);
    histogram->bins[(size_t)shift * HISTOGRAM_STEPS + (value >> shift)]++;
    histogram->count++;
    histogram->max = MAX(histogram->max, value);
}

static uint64_t largest_in(size_t bin)
{
    size_t shift = MAX(bin / HISTOGRAM_STEPS, 1) - 1;
    return ((uint64_t)(bin - shift * HISTOGRAM_STEPS + 1) << shift) - 1;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t seen = 0;
    for (size_t bin = 0; bin < COUNT_OF(histogram->bins); bin++) {
        seen += histogram->bins[bin];
        if (100 * seen >= percent * histogram->count)
            return MIN(largest_in(bin), histogram->max);
    }
    return histogram->max;
}
