/* What a back end emits. All of it keeps the emitter's state true, and the flags unless an
 * operation says that they are dead. */
#pragma once

#include "arch/gate.h"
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

bool cpu_can_invert(const struct insn *branch);

/* Points a site in code that nothing runs yet. False if it is too far. */
bool cpu_land_site(uint8_t *site_memory, addr_t site, struct aim aim);

/* Points a site at a destination, with one store that running threads may see. */
void cpu_link(uint8_t *site_memory, addr_t site, addr_t destination);

/* About how many bytes an operation takes. */
uint32_t cpu_usual_size(const struct emitter *e, const struct ir_op *op);

void cpu_copy(struct emitter *e, const struct insn *insn);

/* These write an instruction, and return its size. The second has one that does the same as the
 * given one, and is better here; 0 if none is needed, and its own size or more if there is none. */
size_t cpu_encode_move(unsigned to, unsigned from, size_t size, uint8_t out[MAX_INSN_SIZE]);
size_t cpu_improve(const struct insn *insn, uint8_t out[MAX_INSN_SIZE]);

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
/* Of 1, 2, 4 or 8 bytes, which need not be aligned. */
void cpu_read_at(struct emitter *e, unsigned to, addr_t address, size_t size);
void cpu_check_ring(struct emitter *e, bool flags_dead, enum exit_reason reason);
void cpu_count(struct emitter *e, size_t offset, bool flags_dead);

/* False if the instruction writes nothing, or only through the thread pointer. */
bool cpu_find_store(const struct insn *insn, struct store *out);
bool cpu_can_screen(void);

/* For a store of a fixed size. It borrows the helper. */
void cpu_jump_if_marked(struct emitter *e, const struct store *store, addr_t destination);

/* With `last`, the flags are dead, and the runtime is to be entered after that instruction. */
void cpu_count_down(struct emitter *e, const struct insn *last, enum exit_reason reason);

/* The first finds the column of the target in the scratch register, and the second counts there. */
void cpu_find_column(struct emitter *e);
void cpu_count_in_row(struct emitter *e, size_t row_offset, addr_t if_absent);

/* Parts of statements. They touch no register but those named, and the one for the flags. */

void cpu_move_any(struct emitter *e, unsigned to, unsigned from); /* the stack pointer too */
void cpu_slot_address(struct emitter *e, unsigned to, size_t offset);
void cpu_thread_pointer(struct emitter *e, unsigned to);
void cpu_read(struct emitter *e, unsigned to, unsigned address, size_t size);
void cpu_write(struct emitter *e, unsigned address, int32_t offset, unsigned from, size_t size);

/* Like cpu_store, but seen only after the stores before it. It may overwrite `spare`. */
void cpu_publish(struct emitter *e, size_t offset, unsigned from, unsigned spare);

/* The first changes `left`. The second is for what it can do with a constant, and else returns
 * false: all shifts, and adding up to 12 bits. */
void cpu_compute(struct emitter *e, enum perch_operator operation, unsigned left, unsigned right);
bool cpu_compute_with(struct emitter *e, enum perch_operator operation, unsigned left,
                      uint64_t right);

/* Its last instruction is the store. It overwrites both registers. */
void cpu_add_to_slot(struct emitter *e, size_t offset, unsigned amount, unsigned spare);

void cpu_pack_flags(struct emitter *e);
void cpu_unpack_flags(struct emitter *e);

/* On the first temporary. Returns a site for cpu_land_site, which is AIM_FAR. */
addr_t cpu_skip_if_zero(struct emitter *e, unsigned reg);

/* Puts an address some way ahead in the register. The second says that it is this one. */
addr_t cpu_address_ahead(struct emitter *e, unsigned to);
void cpu_land_address(struct emitter *e, addr_t site);

/* Parts of gates: see gate.h. */

/* From native state, to the layout that it returns. Threads that must not come in go to `bypass`.
 */
struct layout cpu_enter_gate(struct emitter *e, const struct runtime_geometry *geometry,
                             addr_t bypass);
void cpu_leave_gate(struct emitter *e); /* from that layout */
void cpu_bypass_gate(struct emitter *e);

/* The instruction and the way on, with no slot. False if it cannot run here so. */
bool cpu_displace(struct emitter *e, const struct insn *insn);

/* Returns how many. `code` is what the site has now, up to PATCH_CONTEXT bytes. Nothing leads
 * to the bytes from the instruction up to `next_way_in`. */
size_t cpu_patch_forms(const struct insn *insn, struct bytes code, addr_t next_way_in,
                       struct patch_form out[PATCH_FORMS]);

/* Overwrites the first form.size bytes, of which only form.changed change. */
void cpu_encode_patch(const struct patch_form *form, addr_t site, addr_t destination,
                      uint8_t *code);

/* Whether indirect calls must land on this very instruction. */
bool cpu_is_landing_pad(const struct insn *insn);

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
