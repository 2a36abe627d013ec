/* What the files of the x86-64 back end give each other.
 *
 * Between regions r11 is the cursor and r10 is scratch, and the slot is at the GS base. Lookups
 * also borrow rcx, since jrcxz is the one comparison that leaves the flags alone. Code that
 * needs no cursor stashes rcx in r11 for that. */
#pragma once

#include "arch/arch.h"
#include "arch/x86_64/encode.h"

static const regset_t all_registers = (1U << X64_REGISTERS) - 1;

static inline struct layout x64_lookup_layout(const struct emitter *e)
{
    struct layout layout = e->standard;
    if (emit_has_cursor(e))
        layout.parked |= reg_bit(RCX);
    else
        layout.is_stashed = true;
    return layout;
}

/* decode.c. The meaning of insn->detail: */
enum {
    DETAIL_MODRM,     /* the offset of that byte */
    DETAIL_RELATIVE,  /* the offset of a RIP-relative displacement, or 0 */
    DETAIL_EXTENSION, /* the REX.X and REX.B bits, and the two below */
    DETAIL_CONDITION, /* of a conditional branch, or CONDITION_ON_RCX */

    EXTENSION_B = 0x01,
    EXTENSION_X = 0x02,
    EXTENSION_FS = 0x10,
    EXTENSION_ADDRESS_32 = 0x20,
    CONDITION_ON_RCX = 0xff, /* loop and jrcxz, which only have short forms */
};

void x64_decode(struct bytes code, addr_t pc, struct insn *out);
regset_t x64_all_registers_used(const struct insn *insn);

/* borrow.c */
void x64_borrow(struct emitter *e, enum reg reg);
void x64_borrow_rcx(struct emitter *e);
void x64_give_back(struct emitter *e, regset_t regs);
void x64_prepare_for(struct emitter *e, const struct insn *insn);
void x64_hold_cursor(struct emitter *e, enum reg reg);
void x64_settle(struct emitter *e, struct layout layout);

/* relocate.c */
void x64_copy(struct emitter *e, const struct insn *insn);
void x64_load_target(struct emitter *e, enum reg to, const struct insn *insn);

/* sequences.c */
addr_t x64_emit_op(struct emitter *e, const struct ir_op *op, struct aim aim);
uint32_t x64_usual_size(const struct emitter *e, const struct ir_op *op);
void x64_emit_stub(struct emitter *e, enum arrival arrival, addr_t pc);
addr_t x64_emit_landing(struct emitter *e, enum arrival arrival, addr_t pc, addr_t next);
void x64_assume_arrival(struct emitter *e, enum arrival arrival, struct layout layout, addr_t pc);
void x64_emit_alignment(struct emitter *e);
void x64_fill_mirror(struct emitter *e, enum reg return_address);
void x64_assume_returning(struct emitter *e);
void x64_return_through_mirror(struct emitter *e);
void x64_exit(struct emitter *e, enum exit_reason reason);
addr_t x64_exit_aside(struct emitter *e, enum exit_reason reason);
struct mem x64_table_entry(struct emitter *e, enum arrival arrival);

/* inserted.c */
void x64_emit_inserted(struct emitter *e, const struct ir_op *op);
void x64_append_target(struct emitter *e, enum reg target);
void x64_check_ring(struct emitter *e, enum exit_reason reason);
void x64_count_down(struct emitter *e, enum exit_reason reason);

/* routines.c */
void x64_emit_routines(struct emitter *e, struct routines *out);

/* syscalls.c */
extern const uint8_t x64_syscall_kinds[SYSCALL_NUMBERS];

/* thread.c */
void x64_unpack_regs(struct regs *regs);
void x64_pack_regs(struct regs *regs);
const char *x64_thread_obstacle(pid_t tid, const struct regs *regs);
void x64_finish_syscall(struct regs *regs);
void x64_write_injection_stub(uint8_t stub[INJECTION_STUB_SIZE], const struct regs *resume);
