#include "base/histogram.h"

size_t histogram_bin_of(uint64_t value)
{
    unsigned shift = 63 - HISTOGRAM_STEP_BITS - (unsigned)__builtin_clzll(value | HISTOGRAM_STEPS);
    return (size_t)shift * HISTOGRAM_STEPS + (value >> shift);
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
    histogram->bins[histogram_bin_of(value)]++;
    histogram->count++;
    histogram->max = MAX(histogram->max, value);
}

uint64_t histogram_largest_in(size_t bin)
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
            return MIN(histogram_largest_in(bin), histogram->max);
    }
    return histogram->max;
}
