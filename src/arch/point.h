/* A recovery point: how to rebuild the native state of a thread that stands at some instruction
 * in the cache. It holds from its offset up to the next point's. */
#pragma once

#include "arch/ir.h"

/* Where a native value is. */
enum place {
    PLACE_NONE,
    PLACE_FIXED,   /* in the point */
    PLACE_LINEAR,  /* in the point, plus the distance from it: a run of copied instructions */
    PLACE_SCRATCH, /* in the scratch register */
    PLACE_SLOT,
    PLACE_LINK, /* in the link register */
};

enum point_flag {
    POINT_FLAGS_PARKED = 1 << 0,
    POINT_FLAGS_DEAD = 1 << 1,     /* clobbered, and the next native instruction kills them */
    POINT_OWES_NOT_TAKEN = 1 << 2, /* the branch is made, but not yet recorded */
    POINT_OWES_TARGET = 1 << 3,
    POINT_SYSCALL_MADE = 1 << 4,  /* the thread's own call; the PC is still that instruction's */
    POINT_RETURNED = 1 << 5,      /* the return address belongs just below the stack pointer */
    POINT_ADDS_RESULT = 1 << 6,   /* a positive result in its register adds to the parked one */
    POINT_COUNTED_AHEAD = 1 << 7, /* the next branch is counted, but not yet made */
};

struct point {
    addr_t pc;
    uint32_t offset; /* in an arena */
    regset_t parked; /* registers whose native value is in the slot */
    uint8_t pc_place;
    uint8_t return_place; /* one that the stack or the link register should hold but may not */
    int8_t sp_adjust;
    uint8_t cursor;       /* a register, or CURSOR_IN_SLOT */
    int8_t cursor_adjust; /* takes back the step of a branch that is not yet made */
    uint8_t flags;
    uint8_t since_branch;   /* bytes from the one that POINT_OWES_NOT_TAKEN is about to the PC */
    uint8_t is_stashed : 1; /* the native value of arch->stashed is in arch->spare */
    uint8_t has_packed_flags : 1; /* in the slot */
    uint8_t is_on_stack : 1;      /* at a gate: what is parked is in its frame, and not in a slot */
    uint8_t is_reading_code : 1;  /* for IR_CHECK_CODE */
    uint8_t unused : 4;
};

/* The runtime runs with all of the native state in the slot. */
static inline struct point point_in_runtime(void)
{
    return (struct point){.parked = ~(regset_t)0,
                          .pc_place = PLACE_SLOT,
                          .cursor = CURSOR_IN_SLOT,
                          .flags = POINT_FLAGS_PARKED};
}
