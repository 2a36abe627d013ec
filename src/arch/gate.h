/* A gate is where a patch leads: it runs the statements of one site, then the instruction that the
 * patch has covered, and goes back to the program's own code.
 *
 * Any thread may come, also with no slot, in a child, or after perch's death. So a gate first uses
 * nothing but the stack below the red zone, and lets such threads bypass the statements. */
#pragma once

#include "arch/statement.h"

/* A jump that can replace an instruction. One that is longer than that has the following bytes as
 * the end of its operand, and so can only lead to some addresses. */
struct patch_form {
    struct range destinations;
    uint8_t size;
    uint8_t changed;
};

enum {
    PATCH_FORMS = 4,
    PATCH_CONTEXT = 32,
    PAD_SIZE = 16,
};

struct gate_code {
    addr_t entry;
    VEC(struct gate_statement {
        struct range code; /* up to where it is done */
        uint32_t number;
    }) statements;
    addr_t leaving;   /* after those */
    addr_t displaced; /* from here on the thread needs no slot */
};

/* `list` has the statements. False if the instruction cannot be displaced to here. */
bool emit_gate(struct emitter *e, const struct runtime_geometry *geometry, const ir_list *list,
               const struct insn *insn, struct gate_code *out);
