/* What the files of the x86-64 back end give each other.
 *
 * Between regions r11 is the cursor and r10 is scratch, and the slot is at the GS base. Lookups
 * also borrow rcx, since jrcxz is the one comparison that leaves the flags alone. Code that
 * needs no cursor stashes rcx in r11 for that. */
#pragma once

#include "arch/backend.h"
#include "arch/x86_64/decode.h"
#include "arch/x86_64/encode.h"

/* sequences.c */
void x64_assume_returning(struct emitter *e);
void x64_return_through_mirror(struct emitter *e);

/* thread.c */
void x64_unpack_regs(struct regs *regs);
void x64_pack_regs(struct regs *regs);
const char *x64_thread_obstacle(pid_t tid, const struct regs *regs);
void x64_finish_syscall(struct regs *regs);
void x64_write_injection_stub(uint8_t stub[INJECTION_STUB_SIZE], addr_t address,
                              const struct regs *resume);

/* statement.c */
uint64_t x64_unpack_flags(uint64_t flags, uint64_t packed);

/* quick.c */
bool x64_emit_quickly(struct emitter *e, const struct ir_op *op);

/* gate.c */
enum {
    X64_GATE_FRAME = 128 + 24 /* the red zone, and three registers */
};
bool x64_can_patch(void);
addr_t x64_thread_pointer(pid_t tid);
