/* The vocabulary of control flow that the translator, the runtime and the trace share. */
#pragma once

#include "base/core.h"

/* These numbers are stored in trace files. */
enum branch_kind {
    BRANCH_NONE = 0, /* control passes to the next instruction */
    BRANCH_CONDITIONAL = 1,
    BRANCH_JUMP = 2,
    BRANCH_CALL = 3,
    BRANCH_INDIRECT_JUMP = 4,
    BRANCH_INDIRECT_CALL = 5,
    BRANCH_RETURN = 6,
    BRANCH_KINDS
};

/* A thread's path is a string of steps: the least from which it can be replayed.
 * - A conditional branch leaves STEP_TAKEN or STEP_NOT_TAKEN.
 * - A direct jump or call leaves STEP_TAKEN if it goes backward, so that every cycle
 *   leaves something. Otherwise it leaves nothing.
 * - An indirect jump, indirect call or return leaves STEP_TARGET and where it went.
 * A tag with STEP_WIDE set is followed by an unaligned 64-bit value. */
enum step_tag {
    STEP_TAKEN = 0,
    STEP_NOT_TAKEN = 1,
    STEP_WIDE = 0x80,
    STEP_TARGET = STEP_WIDE,
};

enum {
    STEP_WIDE_SIZE = 1 + sizeof(uint64_t)
};

static inline bool branch_is_direct(enum branch_kind kind)
{
    return kind == BRANCH_CONDITIONAL || kind == BRANCH_JUMP || kind == BRANCH_CALL;
}

static inline bool branch_goes_backward(addr_t from, addr_t to)
{
    return to <= from;
}
