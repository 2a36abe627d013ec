/* Goes through the counts of a trace of edges. */
#pragma once

#include "trace/scan.h"

struct counted_branch {
    const struct catalog_thread *thread;
    uint32_t generation;
    uint32_t round; /* see codec_put_counts */
    struct replayed_branch branch;
    uint64_t count;
};

typedef void counts_visitor(void *context, const struct counted_branch *counted);

/* Visits with one thread for each of the contexts, which are an array of items of the given size.
 * Which of them sees a count is left to chance. A count is left out, as bad, unless the trace
 * describes its thread and such a branch. */
struct scan_totals trace_scan_counts(const struct trace *trace, counts_visitor *visit,
                                     void *contexts, size_t count, size_t size);
