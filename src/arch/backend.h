/* What a back end emits. All of it keeps the emitter's state true, and the flags unless an
 * operation says that they are dead. */
#pragma once

#include "arch/sequences.h"

/* Single moves, destination first. The offsets are in the slot. */
void cpu_move(struct emitter *e, unsigned to, unsigned from);
void cpu_constant(struct emitter *e, unsigned to, uint64_t value);
void cpu_load(struct emitter *e, unsigned to, size_t offset);
void cpu_store(struct emitter *e, size_t offset, unsigned from);
void cpu_store_constant32(struct emitter *e, size_t offset, uint32_t value);

/* Pads the code so that an entry point starts well. */
void cpu_align(struct emitter *e);

/* Goes to any address in the cache. */
void cpu_goto(struct emitter *e, addr_t destination);

/* A short jump forward. It returns a mark, which cpu_land points at the next instruction. */
addr_t cpu_skip(struct emitter *e);
void cpu_land(struct emitter *e, addr_t mark);

/* The program's direct branches. Each returns its site. */
addr_t cpu_jump(struct emitter *e, struct aim aim);
addr_t cpu_call(struct emitter *e, struct aim aim);
addr_t cpu_branch(struct emitter *e, const struct ir_op *op, struct aim aim);

/* Points a site in code that nothing runs yet. False if it is too far. */
bool cpu_land_site(uint8_t *site_memory, addr_t site, struct aim aim);

/* Points a site at a destination, with one store that running threads may see. */
void cpu_link(uint8_t *site_memory, addr_t site, addr_t destination);

/* About how many bytes an operation takes. */
uint32_t cpu_usual_size(const struct emitter *e, const struct ir_op *op);

void cpu_copy(struct emitter *e, const struct insn *insn);

/* Puts where an indirect branch goes in the scratch register, and faults as the branch would. */
void cpu_load_target(struct emitter *e, const struct insn *insn);

/* The same for a jump that is only to be checked, and with the helper borrowed. Returns the
 * register, which is the helper if that saves a move. */
unsigned cpu_take_target(struct emitter *e, const struct insn *insn);

/* Lookups of the address in the scratch register. They arrive in this layout. */
struct layout cpu_lookup_layout(const struct emitter *e);
void cpu_jump_through_table(struct emitter *e, enum arrival arrival);
void cpu_call_through_table(struct emitter *e);

/* In the cheapest way, which may take the spare register too. */
void cpu_borrow_helper(struct emitter *e);

/* Goes to `wrong` unless the register has the address. The helper must be borrowed. */
void cpu_check_target(struct emitter *e, unsigned reg, addr_t pc, addr_t wrong);

/* Completes a call, whose native return address is in the register. */
void cpu_fill_mirror(struct emitter *e, unsigned return_address);

/* Where a call returns to. */
void cpu_return_landing(struct emitter *e, addr_t pc);
void cpu_return(struct emitter *e, const struct insn *insn);
void cpu_inline_call(struct emitter *e, addr_t return_address);
void cpu_inline_return(struct emitter *e, const struct ir_op *op);

/* Inserted operations. */
void cpu_append_step(struct emitter *e);
void cpu_mark_not_taken(struct emitter *e);
void cpu_append_target(struct emitter *e, unsigned target);
void cpu_append_stamp(struct emitter *e);
void cpu_check_ring(struct emitter *e, bool flags_dead, enum exit_reason reason);
void cpu_count(struct emitter *e, size_t offset, bool flags_dead);

/* With `last`, the flags are dead, and the runtime is to be entered after that instruction. */
void cpu_count_down(struct emitter *e, const struct insn *last, enum exit_reason reason);

/* The first finds the column of the target in the scratch register, and the second counts there. */
void cpu_find_column(struct emitter *e);
void cpu_count_in_row(struct emitter *e, size_t row_offset, addr_t if_absent);

/* Parts of routines. */

void cpu_syscall_instruction(struct emitter *e);

/* From the PC of that in the scratch register. Returns a register that has the next PC. */
unsigned cpu_pass_syscall(struct emitter *e);

/* Parks all that is not yet, runs the runtime on the slot's stack, and brings back the native state
 * but for the standard layout. The address that the runtime has returned goes to slot.resume. */
void cpu_call_runtime(struct emitter *e);
void cpu_resume(struct emitter *e);

/* Fill in `transfer`, and whichever other routines the CPU needs. */
void cpu_emit_routines(struct emitter *e, addr_t service, struct routines *out);
void cpu_emit_return_routines(struct emitter *e, struct routines *out);
