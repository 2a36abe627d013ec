/* From what was recorded to what would have been, had all of the time been in windows and bursts.
 * A program runs slower there, so this falls short of what it does natively in that time. */
#pragma once

#include "trace/scan.h"

/* From 0 to 1. For less than the whole time, the catalog must have its list of windows. */
double scale_recorded_share(const struct trace *trace, const struct scan_totals *totals);

/* The factor for counts: exactly 1 if nothing was sampled, and else more. */
double scale_of(const struct trace *trace, const struct scan_totals *totals);

static inline uint64_t scaled(uint64_t count, double scale)
{
    return scale == 1 ? count : (uint64_t)MIN((double)count * scale + 0.5, 0x1p62);
}
