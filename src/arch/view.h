/* All that tools can know of an instruction. The translator needs less, and does not pay for this.
 */
#pragma once

#include "arch/ir.h"
#include "runtime/screen_abi.h"

/* The address is base + (index << shift) + displacement, from the registers as they are in front of
 * the instruction. So a push has a negative displacement, and a PC-relative operand no base. */
struct memory_operand {
    uint64_t displacement;
    uint32_t size;
    uint8_t base; /* these two may be NO_REGISTER */
    uint8_t index;
    uint8_t shift;
    uint8_t index_form;
    bool is_narrow;          /* the sum is cut to 32 bits */
    bool is_thread_relative; /* and then the thread pointer is added */
    bool is_unknown;         /* no such sum gives the address */
    bool reads;
    bool writes;
    bool is_ordered; /* more than this CPU's plain accesses are */
};

struct insn_view {
    regset_t reads;                    /* the stack pointer too, and what a system call may take */
    regset_t writes;                   /* perhaps only in part, or on a condition */
    struct memory_operand operands[3]; /* not of an instruction that only names an address */
    uint8_t operand_count;
    /* Where an indirect branch finds its target; NO_REGISTER if that is in the first operand. */
    uint8_t target_register;
    bool uses_vectors; /* any register of the vector or floating-point units, or their state */
    bool uses_thread_pointer;

    /* Only where shadows would otherwise cost more. */
    bool leaves_flags_unread;
    bool overwrites_flags; /* all of them, unless it faults */
    bool steps_stack;      /* it changes the stack pointer by a constant */
};

static inline struct store store_to(const struct memory_operand *memory)
{
    return (struct store){
        .displacement = memory->displacement,
        .size = (uint16_t)memory->size,
        .base = memory->base,
        .index = memory->index,
        .shift = memory->shift,
        .index_form = memory->index_form,
        .extent = memory->is_unknown || memory->is_narrow ? EXTENT_UNKNOWN : EXTENT_FIXED,
    };
}

/* Of an instruction that might do anything. */
static inline struct insn_view view_of_unknown(unsigned register_count)
{
    regset_t all = reg_bit(register_count) - 1;
    return (struct insn_view){.reads = all,
                              .writes = all,
                              .target_register = NO_REGISTER,
                              .uses_vectors = true,
                              .uses_thread_pointer = true};
}
