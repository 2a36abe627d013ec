/* Cuts straight-line code where the source line or the inlined function changes. All zero but for
 * `debuginfo` is ready. */
#pragma once

#include "debuginfo/debuginfo.h"
#include "profile/tree.h"

struct portion {
    struct location start;
    uint64_t instructions;
    struct source_line line;
    const struct inlined *inlined;
};

struct portioned {
    struct portioned_key {
        struct location start;
        addr_t end;
    } key;
    VEC(struct portion) portions;
};

struct portioner {
    struct debuginfo *debuginfo;
    TALLY(struct portioned) known;
};

/* The result lasts until the next call. */
const struct portioned *portions_of(struct portioner *portioner, const struct tree_work *work);
void portioner_drop(struct portioner *portioner);
