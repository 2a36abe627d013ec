/* What the files of the AArch64 back end give each other.
 *
 * Between regions x18 is the base, which points to the slot, x15 is the cursor, and x16 and x17 are
 * scratch and helper. Inserted code never touches the flags: it compares with eor and cbnz. */
#pragma once

#include "arch/aarch64/encode.h"

/* thread.c */
void a64_unpack_regs(struct regs *regs);
void a64_pack_regs(struct regs *regs);
uint32_t a64_features(void);
const char *a64_thread_obstacle(pid_t tid, const struct regs *regs);
struct vectors *a64_save_vectors(pid_t tid);
void a64_restore_vectors(pid_t tid, const struct vectors *vectors);
void a64_unpark_vectors(pid_t tid, uint32_t how, const uint8_t parked[SLOT_VECTORS_SIZE]);
void a64_finish_syscall(struct regs *regs);

/* stubs.c */
void a64_write_far_stub(uint8_t data[FAR_STUB_DATA_SIZE], uint8_t stub[INJECTION_STUB_SIZE],
                        addr_t address, pid_t tid, const struct regs *resume);
void a64_write_injection_stub(uint8_t stub[INJECTION_STUB_SIZE], addr_t address,
                              const struct regs *resume);

/* stops.c */
bool a64_read_regs(pid_t tid, struct regs *out);
bool a64_write_regs(pid_t tid, const struct regs *regs);
void a64_follow(pid_t tid, enum tracer_step tracing);

/* statement.c */
uint64_t a64_unpack_flags(uint64_t flags, uint64_t packed);

/* gate.c */
enum {
    A64_GATE_FRAME = 128 + 32 /* Go keeps words just below the stack pointer */
};
addr_t a64_thread_pointer(pid_t tid);
