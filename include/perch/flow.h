/* What an instruction does with data, as a few steps that are the same on every CPU.
 *
 * Steps come in order. Each reads registers, flags and memory as they were in front of the
 * instruction, and temporaries as earlier steps have left them. The steps say what depends on what,
 * and are not enough to emulate the instruction. Other registers than these, such as those of x87
 * or for masks, count as constants. An access that no step names touches memory in a way that
 * cannot be told, as a masked one does. A system call has no steps. */
#ifndef PERCH_FLOW_H
#define PERCH_FLOW_H

#include <perch/code.h>

enum perch_holder {
    PERCH_NOWHERE = 0,
    PERCH_IN_CONSTANT = 1, /* the step's */
    PERCH_IN_REGISTER = 2,
    PERCH_IN_VECTOR = 3,
    PERCH_IN_MEMORY = 4, /* `number` is for perch_insn_access */
    PERCH_IN_FLAGS = 5,  /* `number` is a set of those below */
    PERCH_IN_TEMPORARY = 6,
};

enum perch_flag {
    PERCH_FLAG_ZERO = 1 << 0,
    PERCH_FLAG_SIGN = 1 << 1,
    PERCH_FLAG_CARRY = 1 << 2,
    PERCH_FLAG_LESS = 1 << 3, /* signed, however the CPU tells */
    PERCH_FLAG_OTHER = 1 << 4,
    PERCH_FLAGS = (1 << 5) - 1,
};

enum {
    PERCH_TEMPORARIES = 4,
    PERCH_LARGEST_DATUM = 64,
    PERCH_MOST_FLOWS = 72,
};

/* Some bytes of something. */
struct perch_datum {
    uint8_t holder;
    uint8_t number;
    uint8_t offset;
    uint8_t size;
};

enum perch_deed {
    PERCH_FLOW_COPY = 1,
    PERCH_FLOW_EXTEND = 2, /* with the sign */

    /* These work on each lane by itself. A second datum that is a constant serves all lanes. */
    PERCH_FLOW_AND = 3,
    PERCH_FLOW_OR = 4,
    PERCH_FLOW_XOR = 5,
    PERCH_FLOW_ADD = 6,
    PERCH_FLOW_SUBTRACT = 7,
    PERCH_FLOW_MULTIPLY = 8,
    PERCH_FLOW_SHIFT_LEFT = 9, /* these four modulo the lane's bits */
    PERCH_FLOW_SHIFT_RIGHT = 10,
    PERCH_FLOW_SHIFT_SIGNED = 11,
    PERCH_FLOW_ROTATE_RIGHT = 12,
    PERCH_FLOW_REVERSE_BITS = 13,
    PERCH_FLOW_COUNT_LOW_ZEROS = 14,
    PERCH_FLOW_COUNT_HIGH_ZEROS = 15,
    PERCH_FLOW_MIX = 16, /* each bit may depend on all; with a lane of 0, across the whole */

    PERCH_FLOW_BLUR = 17,   /* each bit depends on some that perch cannot name */
    PERCH_FLOW_SELECT = 18, /* the first if the condition holds, and else the second */

    /* To the flags: as by subtracting; and from a result, of logic or else of arithmetic. */
    PERCH_FLOW_COMPARE = 19,
    PERCH_FLOW_TEST = 20,
    PERCH_FLOW_TEST_SUM = 21,

    /* These have no destination. */
    PERCH_FLOW_DECIDE = 22,  /* whether to branch */
    PERCH_FLOW_ADDRESS = 23, /* is part of one, of data or of code */
    PERCH_FLOW_REPEAT = 24,  /* the next step, so many times, through consecutive memory */
};

/* A result that is shorter than its destination is filled up with zeros. The flags have one byte. A
 * step that depends on a condition has it, and the flags that it tests. Later releases may add
 * deeds and holders. */
struct perch_flow {
    uint8_t deed;
    uint8_t lane; /* in bytes */
    uint8_t condition;
    uint8_t tested;
    struct perch_datum to;
    struct perch_datum from[2];
    uint64_t constant;
};

/* NULL after the last. They last until this is called for another instruction. */
PERCH_API const struct perch_flow *perch_insn_flow(struct perch_insn *insn, size_t index);

/* For handlers, with a step's condition. That of PERCH_FLOW_REPEAT holds if it goes backward. */
PERCH_API bool perch_condition_holds(const struct perch_state *state, unsigned condition);

/* How far below the stack pointer the instruction's function keeps data; mostly 0. */
PERCH_API size_t perch_insn_red_zone(struct perch_insn *insn);
PERCH_API bool perch_insn_starts_function(struct perch_insn *insn);

#endif
