/* How long the calls of each function took, from a trace with stamps. Only calls whose start and
 * end were both recorded count. A tail call is a jump, and has no stamp. */
#pragma once

#include "profile/names.h"
#include "profile/tally.h"
#include "trace/reader.h"

struct latency_bin {
    uint64_t at_most;
    uint64_t calls;
};

struct latency {
    struct location key; /* the function's start */
    uint64_t calls;
    uint64_t total;
    uint64_t shortest;
    uint64_t longest;
    VEC(struct latency_bin) bins; /* ascending, and as fine as those of base/histogram.h */
};

/* By their total time, the longest first. */
struct latencies {
    TALLY(struct latency) functions;
};

struct latencies latencies_measure(struct trace *trace);
void latencies_drop(struct latencies *latencies);

uint64_t latency_percentile(const struct latency *latency, unsigned percent);
