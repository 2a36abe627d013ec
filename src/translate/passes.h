/* The passes, which insert perch's own operations among the program's. */
#pragma once

#include "arch/emitter.h"

/* Together with the pairs, these give every edge's count: see control/flow.h. */
struct counter {
    addr_t branch;
    bool is_not_taken; /* else it counts a backward branch, whichever way that goes */
};

/* The numbers that translated code has taken. */
struct counters {
    VEC(struct counter) direct;
    uint32_t pair_sites;
};

/* Whether the passes would find numbers enough for the list. */
bool passes_have_room(const struct counters *counters, const ir_list *list);

void passes_run(const struct environment *environment, enum version version, ir_list *list,
                ir_list *spare, struct counters *counters);
