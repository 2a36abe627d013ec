/* Two profiles side by side. Their *overlap* is the sum of the smaller of the two shares that they
 * give each thing. Edges match only within one build, and functions match by name. */
#pragma once

#include "profile/names.h"
#include "profile/profile.h"

enum {
    SIDES = 2
};

struct compared_function {
    struct compared_key {
        const char *module;
        const char *name; /* mangled */
    } key;
    struct function function; /* on either side */
    uint64_t branches[SIDES];
    double shares[SIDES];
};

struct comparison {
    double overlap;
    double function_overlap;
    TALLY(struct compared_function)
    functions; /* by the change in their shares, the largest first */
    VEC(const char *)
    rebuilt; /* the names of modules that ran on both sides, but never as the same build */
    struct texts texts;
};

struct compared {
    const struct trace *trace;
    const struct profile *profile;
};

/* Both must have branches. */
struct comparison profiles_compare(const struct compared sides[SIDES]);
void comparison_drop(struct comparison *comparison);
