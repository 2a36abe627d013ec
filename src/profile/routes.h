/* The hottest sequences of branches in a trace of paths.
 *
 * A *route* goes through calls and returns. It ends with a jump backward that is taken, which is
 * how loops go round, or else when it is as long as it may be. So every branch is in one route. */
#pragma once

#include "profile/profile.h"

enum {
    LONGEST_ROUTE = 32
};

struct route_step {
    const struct linked_block *block; /* which the branch ends */
    bool taken;
};

struct route {
    uint64_t key; /* a hash of the steps */
    uint64_t count;
    size_t length;
    struct route_step *steps;
};

/* By the branches that they account for, the most first. Only those through wanted code. */
struct routes {
    TALLY(struct route) all;
    uint64_t branches;
    uint64_t most_missed; /* rare routes are forgotten to bound memory, so counts can be this low */
};

struct routes routes_find(struct trace *trace);
void routes_drop(struct routes *routes);
