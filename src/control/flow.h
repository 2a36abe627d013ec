/* Works out the count of every edge from those that threads have counted.
 *
 * Counted are indirect branches with their targets, and conditional ones that are not taken. How
 * often a direct branch ran is the sum of the edges that lead to it, plus paths that began in front
 * of it, less those that ended. Each has only one edge that is not counted, so they can be solved
 * one after another, unless those edges close a cycle. There the backward branches are counted too.
 */
#pragma once

#include "base/pool.h"
#include "control/tally.h"
#include "trace/records.h"
#include "translate/modules.h"
#include "translate/passes.h"

typedef VEC(struct trace_count) count_list;

/* Remembers decoded code, so it must be freed when that changes. All zero is empty. */
struct flow {
    struct pool pool;
    struct map next_branches; /* by an address where control arrives */
};

/* The edges, ascending by source. The caller frees them. */
count_list flow_solve(struct flow *flow, const struct modules *modules, const struct tally *tally,
                      const struct counters *counters, const uint64_t *values);

void flow_free(struct flow *flow);
