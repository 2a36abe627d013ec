/* The intermediate form: a list of operations, each with the native instruction it stands for
 * or stands in front of. Passes insert portable operations; a back end emits the list in order. */
#pragma once

#include "base/branch.h"
#include "base/vec.h"
#include "runtime/copy_key.h"

/* A set of general registers, by their numbers. */
typedef uint32_t regset_t;

/* Empty for NO_REGISTER. */
static inline regset_t reg_bit(unsigned reg)
{
    return reg < 32 ? (regset_t)1 << reg : 0;
}

enum insn_role {
    INSN_PLAIN,
    INSN_TRAP, /* always faults, so what follows may not be code */
    INSN_SYSCALL,
    INSN_NOTICE, /* the no-op of perch_code_changed */
    INSN_NATIVE, /* can only run at its own address; so are bytes that do not decode */
};

/* A store-exclusive may fail for good if any other access to memory comes between it and its
 * load-exclusive. From the one through the other is an *exclusive sequence*. */
enum monitor_use {
    MONITOR_UNUSED,
    MONITOR_OPENS,
    MONITOR_STORES,
    MONITOR_CLEARS,
};

/* A native instruction. */
struct insn {
    addr_t pc;
    addr_t target; /* of a direct branch, or of a PC-relative operand */
    const uint8_t *bytes;
    regset_t uses;       /* read or written; known at least for the registers that perch borrows */
    regset_t writes;     /* likewise, and for the frame pointer where that is named */
    regset_t overwrites; /* of those, some that it writes whole and does not read */
    uint8_t size;
    uint8_t branch;   /* enum branch_kind */
    uint8_t role;     /* enum insn_role */
    bool kills_flags; /* writes all of them, reads none and cannot fault: they are dead here */
    bool spares_heap; /* it is known to write no memory but the stack */
    bool pops_more;   /* a return that takes arguments off the stack */
    bool begins_transaction; /* a conditional branch, taken if the CPU aborts that */
    bool is_page;            /* `target` is only the page of what the code goes on to address */
    uint8_t monitor;         /* enum monitor_use */
    uint8_t sequence_rest; /* instructions that follow in the exclusive sequence that starts here */
    bool sequence_turns;   /* that goes on where its branch is taken */
    bool is_in_sequence;   /* and not its first */
    uint8_t detail[4];     /* the back end's own */
};

static inline addr_t insn_end(const struct insn *insn)
{
    return insn->pc + insn->size;
}

enum ir_kind {
    /* The program's own operations. */
    IR_ENTER, /* arrival by a call: makes the return address native */
    IR_BLOCK, /* a label */
    IR_COPY,
    IR_BRANCH, /* conditional; if not taken, on to an IR_JUMP, or to a block joined to it */
    IR_JUMP,   /* with no instruction, a fall-through */
    IR_CALL,
    IR_TARGET, /* the value, in the scratch register, is where the indirect branch goes */
    IR_JUMP_TO,
    IR_CALL_TO,
    IR_RETURN, /* finds its target itself */
    IR_SYSCALL,
    IR_NOTICE,
    IR_NATIVE,
    IR_CALL_INLINE,   /* only sets the return address: a copy of the callee follows */
    IR_RETURN_INLINE, /* falls through if it returns to `target` */
    IR_GUARD,         /* on to `target`, which is the call itself, unless that goes to `foreseen` */
    IR_SUBSTITUTE,    /* a tool's: the statement's instruction if there is one, and else nothing */

    /* Inserted operations. They keep every register, the stack, and flags that are live. */
    IR_STEP,        /* appends STEP_TAKEN for the branch to come */
    IR_NOT_TAKEN,   /* changes that to STEP_NOT_TAKEN */
    IR_STEP_TARGET, /* appends STEP_TARGET and the value */
    IR_STAMP,       /* appends MARK_STAMP and the time, for the call or return to come */
    IR_CHECK_RING,  /* enters the runtime if the chunk is full */
    IR_COUNT_DOWN,  /* enters the runtime when the countdown reaches zero */
    IR_COUNT,       /* adds one to a counter, for the branch to come */
    IR_COUNT_NOT_TAKEN,
    IR_COUNT_PAIR, /* likewise for the indirect branch to come, and the value */
    IR_CHECK_CODE, /* enters the runtime unless `number` bytes at `target` are as expected */
    IR_SCREEN,     /* enters the runtime if the mark of `store` is set, and comes back */
    IR_STATEMENT,  /* a tool's; the numbers of an instruction's ascend */
};

#define NO_BLOCK UINT32_MAX

struct ir_op {
    enum ir_kind kind;
    bool is_copied;   /* from a callee: such a block is not the one that its address stands for */
    bool flags_dead;  /* liveness in front of the operation */
    bool is_certain;  /* of IR_RETURN_INLINE: nothing has touched the return address */
    bool is_expected; /* of IR_JUMP_TO: it falls through if it goes to `target` */
    bool is_inverted; /* of IR_BRANCH: `target` is where it would fall through to */
    bool is_on_no_cycle; /* taking every branch from here on is known not to lead back */
    bool flags_unused;   /* of a statement: its block overwrites them before it reads them */
    regset_t
        changed; /* by the program since the statement before, but for small moves of the stack */
    uint32_t number; /* of a counter, a pair's site, a block, or the one jumped to; or NO_BLOCK */
    uint32_t weight; /* of a block: how often it runs, or 0 if that is not known */
    addr_t pc;
    addr_t target;           /* of IR_BRANCH, IR_JUMP and IR_CALL */
    const struct insn *insn; /* NULL for an operation that is not an instruction's */
    const struct statement *statement;
    union {
        const uint8_t *expected; /* of IR_CHECK_CODE */
        const struct store *store;
        addr_t foreseen;
    };
};

/* A direct one, whether conditional or not. */
static inline bool ir_is_jump(const struct ir_op *op)
{
    return op->kind == IR_BRANCH || op->kind == IR_JUMP;
}

/* Whether it is a direct branch of any kind that does. */
static inline bool ir_goes_backward(const struct ir_op *op)
{
    bool is_direct = ir_is_jump(op) || op->kind == IR_CALL || op->kind == IR_CALL_INLINE;
    return is_direct && op->insn && branch_goes_backward(op->pc, op->target);
}

typedef VEC(struct ir_op) ir_list;

/* Adds the operations of an instruction. A direct branch leads to no block. */
void ir_add_instruction(ir_list *list, const struct insn *insn);
void ir_add_fall_through(ir_list *list, addr_t pc);

/* Numbers the blocks in their order again. Their numbers so far are below `limit`. */
void ir_renumber(ir_list *list, uint32_t limit);

/* Moves the blocks in front of the one that the first jump leads to, to the end. */
void ir_start_with_entry(ir_list *list, ir_list *spare);

enum {
    NO_REGISTER = 0xff,
    CURSOR_IN_SLOT = NO_REGISTER
};

/* Where a region keeps things from block to block. Between regions, the layout is the
 * architecture's standard one. */
struct layout {
    regset_t parked; /* registers that perch has borrowed; their native values are in the slot */
    uint8_t cursor;  /* one of them, or CURSOR_IN_SLOT in code that needs none */
    uint8_t base;    /* another, which points to the slot; NO_REGISTER if the CPU needs none */
    bool is_stashed; /* as in struct point; only on the way through a lookup table */
};

static inline bool layout_equal(struct layout a, struct layout b)
{
    return a.parked == b.parked && a.cursor == b.cursor && a.base == b.base &&
           a.is_stashed == b.is_stashed;
}
