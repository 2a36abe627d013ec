/* What tools insert. A statement works out its values from scratch, and then has its one effect
 * with one instruction. So a thread that stops has either done it or not, and can go on with the
 * next. */
#pragma once

#include "arch/arch.h"

#include <perch/code.h>

enum value_kind {
    VALUE_CONSTANT,
    VALUE_REGISTER,
    VALUE_IN_SLOT,   /* the address at that offset */
    VALUE_IN_SHARED, /* likewise */
    VALUE_THREAD_POINTER,
    VALUE_LOAD, /* of that many bytes, from `left` */
    VALUE_COMPUTED,
    VALUE_SHADOW_TABLE, /* of the shadow with that id */
    VALUE_IN_SHADOW,    /* likewise for the address `left`, which `right` works out */
};

struct perch_value {
    enum value_kind kind;
    uint8_t parts;
    uint8_t registers; /* that it takes to work it out */
    bool has_shadow;
    uint32_t operators; /* the set of those in it */
    uint64_t number;    /* also the operator */
    const struct perch_value *left;
    const struct perch_value *right;
};

enum {
    MOST_VALUE_PARTS = 32
};

enum statement_kind {
    STATEMENT_ADD,    /* the operand to the slot's word at `number` */
    STATEMENT_STORE,  /* `number` bytes of the second operand at the first */
    STATEMENT_FILL,   /* likewise any number; the second is a constant whose bytes are equal */
    STATEMENT_ASSIGN, /* to the register `number` */
    STATEMENT_RECORD, /* with the header `number` */
    STATEMENT_CALL,   /* of the handler `number` */
    STATEMENT_INSTRUCTION,
    STATEMENT_DIVERT, /* to the copy `number` */
};

struct statement {
    enum statement_kind kind;
    uint64_t number;
    const struct perch_value *condition; /* or NULL */
    const struct perch_value *operands[PERCH_OPERANDS];
    size_t operand_count;
    const struct insn *insn;
};

/* Nothing after it in its block runs. */
static inline bool statement_always_diverts(const struct statement *statement)
{
    return statement->kind == STATEMENT_DIVERT && !statement->condition;
}

/* As how many operations it counts for section_has_room. */
size_t statement_room(const struct statement *statement);

/* Goes to that copy of the block, from the present instruction on. */
void emit_diversion(struct emitter *e, unsigned copy);

/* Returns the address from which on it is done. For a call, that is where the thread comes back. */
addr_t emit_statement(struct emitter *e, const struct ir_op *op);
