/* Exclusive sequences (arch/ir.h), which must run with no access to memory of perch's in them.
 *
 * A sequence that can be translated has at most one branch, a conditional one, of which one way
 * leaves it. It gets a copy of its own that nothing jumps into, and registers that are not
 * borrowed. What the passes insert moves out of it. Any other sequence runs natively. */
#pragma once

#include "arch/ir.h"

struct code_reader {
    void (*decode)(const void *context, addr_t pc, struct insn *out);
    const void *context;
};

/* For a load-exclusive: sets its sequence_rest if a store-exclusive follows, or else its role. */
void exclusive_examine(struct code_reader code, struct insn *load);

void exclusive_give_up(struct insn *load);

/* The registers that the list's sequences use. */
regset_t exclusive_registers(const ir_list *list);

/* The last pass. */
void exclusive_clear_sequences(const ir_list *in, ir_list *out);
