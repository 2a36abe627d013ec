/* What the portable hazard programs need from AArch64. */
#pragma once

#include "hazard.h"

#include <sys/syscall.h>
#include <ucontext.h>

static inline uintptr_t cpu_context_pc(const void *context)
{
    return ((const ucontext_t *)context)->uc_mcontext.pc;
}

/* Gives a system call its result. Returns whether the rest is as the kernel leaves it. */
static inline bool cpu_finish_call(void *context, uint32_t number, long result)
{
    mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;
    state->regs[0] = (uint64_t)result;
    return state->regs[8] == number;
}

/* Makes a system call with no arguments, and defines the label after it. */
#define CPU_SYSTEM_CALL(number, label)                                                           \
    ({                                                                                           \
        register long x8 __asm__("x8") = (number);                                               \
        register long x0 __asm__("x0");                                                          \
        __asm__ volatile("svc 0; .globl " label "; " label ":" : "=r"(x0) : "r"(x8) : "memory"); \
        x0;                                                                                      \
    })

/* The register through which perch finds its per-thread data, if it looks like that; else 0. The
 * loader leaves a library's address there. */
static inline uintptr_t cpu_spare_base(void)
{
    uintptr_t base;
    __asm__ volatile("mov %0, x18" : "=r"(base));
    bool is_near_libc = (base - (uintptr_t)&errno + (UINT64_C(1) << 33)) >> 34 == 0;
    return base % 0x10000 == 0 && base >> 32 && base >> 48 == 0 && !is_near_libc ? base : 0;
}

static inline void cpu_write_code(void *place, const uint32_t *code, size_t size)
{
    memcpy(place, code, size);
    __builtin___clear_cache(place, (char *)place + size);
}

/* Writes a function that returns `value`. */
static inline void cpu_write_function(void *place, uint32_t value)
{
    const uint32_t code[] = {0x52800000 | (value & 0xffff) << 5, 0x72a00000 | value >> 16 << 5,
                             0xd65f03c0};
    cpu_write_code(place, code, sizeof code);
}

/* Writes a function that makes this system call with the function's first four arguments. */
static inline void cpu_write_system_call(void *place, uint32_t number)
{
    const uint32_t code[] = {0xd2800004, 0xd2800005, 0xd2800008 | number << 5, 0xd4000001,
                             0xd65f03c0};
    cpu_write_code(place, code, sizeof code);
}

/* It may have been written through another mapping. */
static inline uint32_t cpu_call_function(void *place)
{
    __builtin___clear_cache(place, (char *)place + 16);
    return ((uint32_t(*)(void))place)();
}
