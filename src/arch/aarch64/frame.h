/* Every branch that reaches any address takes a register. So a thread that must go far with all of
 * them intact has the kernel do it, by rt_sigreturn. */
#pragma once

#include "arch/aarch64/registers.h"
#include "runtime/abi.h"

#include <signal.h>

/* What rt_sigreturn reads. The scalable registers may not fit a usual frame, so they follow it. */
struct frame {
    siginfo_t info;
    uint64_t flags, link;
    stack_t alternate_stack;
    uint64_t mask[16];
    _Alignas(16) uint64_t fault_address;
    uint64_t regs[A64_REGISTERS], pc, pstate;
    struct fpsimd_context floats;
    struct extra_context extra;
    _Alignas(16) struct _aarch64_ctx end;
    _Alignas(16) struct sve_context scalable;
    uint64_t vectors[SLOT_VECTORS_SIZE / sizeof(uint64_t)];
};

/* The kernel refuses an alternate stack with these flags, and then keeps the present one. */
static inline void frame_begin(struct frame *frame)
{
    frame->alternate_stack = (stack_t){.ss_flags = SS_ONSTACK | SS_DISABLE};
    frame->extra.head = (struct _aarch64_ctx){0};
    frame->floats.head = (struct _aarch64_ctx){FPSIMD_MAGIC, sizeof frame->floats};
}
