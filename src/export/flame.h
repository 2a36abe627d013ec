/* A call tree by names: calls from different sites are one, and inlined functions have nodes. */
#pragma once

#include "debuginfo/debuginfo.h"
#include "profile/tree.h"

struct flame_node {
    struct flame_key {
        uint64_t parent;          /* which comes earlier */
        struct location function; /* all zero for the root; for an inlined one, only the binary */
        const char *inlined;      /* its symbol, or NULL */
    } key;
    uint64_t self; /* instructions */
    uint64_t total;
};

struct flame {
    TALLY(struct flame_node) nodes; /* the root is the first */
};

struct flame flame_build(const struct tree *tree, struct debuginfo *debuginfo);
void flame_drop(struct flame *flame);

/* Without parameters. The caller frees it. */
char *flame_name(const struct flame_node *node);
