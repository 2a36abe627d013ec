/* Turns tokens back into the branches that ran, by walking the blocks that the trace describes. */
#pragma once

#include "trace/blocks.h"
#include "trace/paths.h"

struct replayed_branch {
    const struct linked_block *block; /* which it ends */
    bool taken;
    addr_t to;                       /* the next instruction that ran */
    const struct linked_block *next; /* the block there, or NULL */
};

enum replay_fault {
    REPLAY_OK,
    REPLAY_UNKNOWN_THREAD,
    REPLAY_UNKNOWN_BLOCK,
    REPLAY_BAD_TOKEN,
    REPLAY_WRONG_STEP,
    REPLAY_END_MISSED,
};

const char *replay_fault_describe(enum replay_fault fault);

struct replay {
    const struct trace_segment *segment; /* for a visitor of a scan */
    const struct blocks *blocks;
    uint32_t generation;
    addr_t address;                   /* the next instruction; after a fault, the block at fault */
    const struct linked_block *block; /* the one at that address, or NULL to have it looked up */
    void (*visit)(void *context, const struct replayed_branch *branch); /* or NULL */
    void *context;
};

/* Goes as far as the branch that takes the token's last step, or to the segment's end.
 * The result depends on nothing but the blocks, the generation, the address and the token. */
enum replay_fault replay_token(struct replay *replay, struct token token);

/* Goes through a whole segment. */
enum replay_fault replay_tokens(struct replay *replay, struct tokens tokens);

/* Likewise, and then if it was sound once more with the visitor. */
enum replay_fault
replay_if_sound(struct replay *replay, struct tokens tokens,
                void (*visit)(void *context, const struct replayed_branch *branch), void *context);
