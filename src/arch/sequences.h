/* The code for the intermediate form, as far as it is the same on every CPU. */
#pragma once

#include "arch/arch.h"

/* Emits an operation. For IR_BRANCH, IR_JUMP, IR_CALL and IR_GUARD, the result is a site. For
 * IR_STATEMENT it is as from emit_statement. */
addr_t emit_operation(struct emitter *e, const struct ir_op *op, struct aim aim);

/* Stands in for a native address that has no translation yet. */
void emit_stub(struct emitter *e, enum arrival arrival, addr_t pc);

/* A member of a lookup chain: falls through if it is the right one, else goes to `next`.
 * Returns where it starts. */
addr_t emit_landing(struct emitter *e, enum arrival arrival, addr_t pc, addr_t next);

/* Sets the state to that just after a direct jump or call to the address. */
void emit_assume_arrival(struct emitter *e, enum arrival arrival, struct layout layout, addr_t pc);

/* The branch is made: what was recorded of it stands, and the thread is at the address. */
void emit_arrive(struct emitter *e, addr_t pc);

/* Likewise for a conditional one that is not taken, which is still to be recorded. */
void emit_fall_through(struct emitter *e, const struct insn *branch);

/* The thread is past an instruction that is no branch. */
void emit_pass(struct emitter *e, const struct insn *insn);

/* Enters the runtime. */
void emit_exit(struct emitter *e, enum exit_reason reason);

/* The same out of line. Returns its address. */
addr_t emit_exit_aside(struct emitter *e, enum exit_reason reason);

/* screen.c */
void emit_screen(struct emitter *e, const struct ir_op *op);

/* routines.c: the code that all regions of an arena share. Each routine is entered in the standard
 * layout, with a native address in the scratch register. */
void emit_routines(struct emitter *e, struct routines *out);

/* Starts one, and returns its address. */
addr_t emit_begin_routine(struct emitter *e, struct layout layout);

/* borrow.c: borrowing registers from the program and giving them back, as late as possible. Every
 * move keeps the flags. */

/* Afterwards the register may be overwritten. */
void emit_borrow(struct emitter *e, unsigned reg);

/* Likewise for arch->stashed, whose value goes to the spare register. */
void emit_stash(struct emitter *e);

/* Afterwards the registers hold their native values. */
void emit_give_back(struct emitter *e, regset_t regs);

/* Afterwards a native instruction can run. */
void emit_prepare_for(struct emitter *e, const struct insn *insn);

/* Returns the register that has the cursor, or between bursts the countdown. */
unsigned emit_hold_cursor(struct emitter *e);

/* Moves registers until they are as in the layout. */
void emit_settle(struct emitter *e, struct layout layout);

static inline regset_t all_registers(void)
{
    return (regset_t)((UINT64_C(1) << arch->register_count) - 1);
}

#define IN_SLOT(field) offsetof(struct slot, field)

/* Where a register is parked. */
static inline size_t home_of(unsigned reg)
{
    return IN_SLOT(regs) + reg * sizeof(uint64_t);
}
