/* A profile summed up by function, by conditional branch and by call; each list hottest first. */
#pragma once

#include "profile/names.h"
#include "profile/profile.h"

struct hot_function {
    struct function key;
    uint64_t branches; /* executed in it */
    uint64_t calls;    /* to it */
};

struct hot_branch {
    struct location key;
    uint64_t count;
    uint64_t taken;
};

/* A call to a PLT stub counts as a call to where the stub went, if that was one function. */
struct hot_call {
    struct hot_call_key {
        struct function caller;
        struct function callee;
    } key;
    uint64_t count;
    struct location site; /* the busiest of the caller's calls to this callee */
    uint64_t site_count;
};

struct hot {
    TALLY(struct hot_function) functions;
    TALLY(struct hot_branch) branches;
    TALLY(struct hot_call) calls;
};

/* Keeps the first `top` of each list, or all if that is 0. */
struct hot hot_rank(const struct profile *profile, size_t top);
void hot_drop(struct hot *hot);
