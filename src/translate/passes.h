/* The passes, which insert perch's own operations among the program's. */
#pragma once

#include "arch/emitter.h"

/* Together with the pairs, these give every edge's count: see control/flow.h. */
struct counter {
    addr_t branch;
    bool is_not_taken; /* else it counts a backward branch, whichever way that goes */
};

typedef VEC(struct counter) counter_list;

/* Adds at most two counters for each operation. */
void passes_run(const struct environment *environment, enum version version, ir_list *list,
                ir_list *spare, counter_list *counters);
