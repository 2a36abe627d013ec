/* The target's instructions, and the operations that a tool puts among them. */
#ifndef PERCH_CODE_H
#define PERCH_CODE_H

#include <perch/handler.h>
#include <perch/module.h>

/* Instructions that run one after another: from where a branch leads, up to and with the next
 * branch or system call. Blocks may overlap. A block, its instructions and the values that were
 * made meanwhile last until the callback returns. */
struct perch_block;
struct perch_insn;

PERCH_API size_t perch_block_length(const struct perch_block *block);
PERCH_API struct perch_insn *perch_block_insn(struct perch_block *block, size_t index);

/* Which copy it is: see perch_divert. */
PERCH_API unsigned perch_block_copy(const struct perch_block *block);

/* A set of these says what an instruction is. */
enum perch_class {
    PERCH_CONDITIONAL = 1 << 0,
    PERCH_JUMP = 1 << 1,
    PERCH_CALL = 1 << 2,
    PERCH_RETURN = 1 << 3,
    PERCH_INDIRECT = 1 << 4, /* with one of the three above */
    PERCH_SYSCALL = 1 << 5,
    PERCH_LOAD = 1 << 6,
    PERCH_STORE = 1 << 7,
    PERCH_VECTOR = 1 << 8, /* or floating point */

    /* After a load-exclusive, up to its store. Operations move in front of the load or behind the
     * store. */
    PERCH_INSEPARABLE = 1 << 9,
};

PERCH_API perch_addr perch_insn_address(const struct perch_insn *insn);
PERCH_API size_t perch_insn_size(const struct perch_insn *insn);
PERCH_API const uint8_t *perch_insn_bytes(const struct perch_insn *insn);
PERCH_API struct perch_process *perch_insn_process(const struct perch_insn *insn);

/* Which of these classes it is in. Its operands are decoded only for loads, stores and vectors, and
 * for the functions below. */
PERCH_API unsigned perch_insn_is(struct perch_insn *insn, unsigned classes);

/* The number of the general register with that role. */
PERCH_API unsigned perch_register_with(enum perch_role role);

/* Sets of general registers. */
PERCH_API uint32_t perch_insn_reads(struct perch_insn *insn);
PERCH_API uint32_t perch_insn_writes(struct perch_insn *insn);
PERCH_API const char *perch_insn_text(struct perch_insn *insn);

/* Something to be worked out in the target, each time that an operation needs it. */
struct perch_value;

/* What an address is counted from. */
enum perch_anchor {
    PERCH_FROM_POINTER = 0,
    PERCH_FROM_STACK = 1, /* the stack pointer */
    PERCH_FROM_NOTHING = 2,
    PERCH_FROM_THREAD = 3, /* the thread pointer, in one instruction */
};

struct perch_access {
    const struct perch_value *address; /* NULL if it is not one, as for a gather */
    uint32_t size;                     /* of one element, if the instruction repeats */
    bool reads;
    bool writes;
    uint8_t anchor;
    bool is_fixed; /* it is the anchor plus `offset` and no more; never from a pointer */
    int64_t offset;
    bool is_ordered; /* it may acquire or release, though it only reads or only writes */
};

/* Its memory operands, those of pushes and pops too. NULL after the last. */
PERCH_API const struct perch_access *perch_insn_access(struct perch_insn *insn, size_t index);

/* Where a branch goes if it is taken. NULL for another instruction. */
PERCH_API const struct perch_value *perch_insn_target(struct perch_insn *insn);

/* Comparisons give 0 or 1. */
enum perch_operator {
    PERCH_ADD = 1,
    PERCH_SUBTRACT = 2,
    PERCH_MULTIPLY = 3,
    PERCH_AND = 4,
    PERCH_OR = 5,
    PERCH_XOR = 6,
    PERCH_SHIFT_LEFT = 7, /* these three by a constant */
    PERCH_SHIFT_RIGHT = 8,
    PERCH_SHIFT_SIGNED = 9,
    PERCH_EQUAL = 10,
    PERCH_UNEQUAL = 11,
    PERCH_BELOW = 12, /* unsigned */
    PERCH_ABOVE = 13,
    PERCH_LESS = 14, /* signed */
    PERCH_GREATER = 15,
};

/* A value has 64 bits, and at most 32 parts. */
PERCH_API const struct perch_value *perch_constant(uint64_t constant);
PERCH_API const struct perch_value *perch_register(unsigned reg);
PERCH_API const struct perch_value *perch_compute(const struct perch_value *left,
                                                  enum perch_operator operation,
                                                  const struct perch_value *right);

/* Of 1, 2, 4 or 8 bytes. An operation whose load or store faults is left out. */
PERCH_API const struct perch_value *perch_load(const struct perch_value *address, size_t size);

/* Addresses in the target of the memory of perch_shared_new and perch_thread_data_new. */
PERCH_API const struct perch_value *perch_shared_address(size_t offset);
PERCH_API const struct perch_value *perch_thread_address(perch_thread_data_id data, size_t offset);

/* Operations. Each runs in front of the instruction, in the order given, once for each time that
 * the instruction does. Registers and flags are kept. */

/* The operations that follow for this instruction run only if the value is not 0. NULL ends that.
 */
PERCH_API void perch_when(struct perch_insn *insn, const struct perch_value *condition);

PERCH_API void perch_count(struct perch_insn *insn, perch_counter_id counter, uint64_t amount);
PERCH_API void perch_sum(struct perch_insn *insn, perch_counter_id counter,
                         const struct perch_value *amount);

/* These two take up to PERCH_OPERANDS values. */
PERCH_API void perch_record(struct perch_insn *insn, uint16_t kind, size_t count,
                            const struct perch_value *const *values);
PERCH_API void perch_call(struct perch_insn *insn, perch_handler *handler, size_t count,
                          const struct perch_value *const *values);

PERCH_API void perch_store(struct perch_insn *insn, const struct perch_value *address, size_t size,
                           const struct perch_value *value);

/* Sets up to 256 bytes to one. A thread that is stopped halfway starts that over. */
PERCH_API void perch_fill(struct perch_insn *insn, const struct perch_value *address, size_t size,
                          uint8_t byte);

/* The thread goes on with this instruction, in copy 1, 2 or 3 of the rest of its block. A copy is
 * shown and translated like a block when it is first needed, and its branch leads to the usual
 * blocks. So what is rare takes no room and no time where it does not happen.
 *
 * The instruction's earlier operations may be repeated if the thread is stopped on the way, and it
 * must not be PERCH_INSEPARABLE. A tool that diverts must be alone in its run, with no trace. */
PERCH_API void perch_divert(struct perch_insn *insn, unsigned copy);

PERCH_API void perch_assign(struct perch_insn *insn, unsigned reg, const struct perch_value *value);

/* One instruction of this CPU's, which is no branch and does not depend on its address. */
PERCH_API void perch_insert(struct perch_insn *insn, const void *code, size_t size);

/* These two are for an instruction that is no branch or system call, and take no condition. */
PERCH_API void perch_replace(struct perch_insn *insn, const void *code, size_t size);
PERCH_API void perch_remove(struct perch_insn *insn);

#endif
