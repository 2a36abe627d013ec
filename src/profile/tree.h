/* The call tree: what ran, under which callers. The trace must have been opened with DETAIL_CODE.
 *
 * A recursive function has one node under a caller, whichever site called it. A tree that grows too
 * deep or too large is folded: a call then goes to an outer node of the same function, or else has
 * an unknown caller. */
#pragma once

#include "profile/profile.h"

enum {
    TREE_ROOT = 0
};

struct tree_node {
    struct tree_key {
        uint64_t parent;          /* which comes earlier */
        struct location site;     /* as in struct frame */
        struct location function; /* likewise; all zero for the root */
    } key;
    uint64_t calls; /* that were recorded */
    uint64_t self;  /* instructions */
    uint64_t total; /* with those of the nodes below */
    uint32_t depth;
    bool is_recursive; /* a caller has the same function */
};

/* Code that ran straight through in a node. */
struct tree_work {
    struct tree_work_key {
        uint64_t node;
        struct location start;
        addr_t end;
    } key;
    uint64_t count;
};

/* Only with the work that was done in a wanted module, under a wanted function. */
struct tree {
    TALLY(struct tree_node) nodes;
    TALLY(struct tree_work) work;
    bool is_flat; /* the trace has no stacks, so each function hangs from the root */
    bool is_folded;
};

struct tree tree_build(struct trace *trace, const struct profile *profile);
void tree_drop(struct tree *tree);

/* The share of the instructions whose stacks are known to the bottom. */
double tree_whole_share(const struct tree *tree, const struct catalog *catalog);
