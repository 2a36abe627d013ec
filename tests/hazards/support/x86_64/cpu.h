/* What the portable hazard programs need from x86-64. */
#pragma once

#include "hazard.h"

#include <asm/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

static inline uintptr_t cpu_context_pc(const void *context)
{
    return (uintptr_t)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

/* Gives a system call its result. Returns whether the rest is as the kernel leaves it. */
static inline bool cpu_finish_call(void *context, uint32_t number, long result)
{
    greg_t *state = ((ucontext_t *)context)->uc_mcontext.gregs;
    bool is_right = state[REG_RAX] == number && state[REG_RCX] == state[REG_RIP];
    state[REG_RAX] = result;
    return is_right;
}

/* Makes a system call with no arguments, and defines the label after it. */
#define CPU_SYSTEM_CALL(number, label)                                                  \
    ({                                                                                  \
        long rax = (number);                                                            \
        __asm__ volatile("syscall; " label ":" : "+a"(rax) : : "rcx", "r11", "memory"); \
        rax;                                                                            \
    })

/* The register through which perch finds its per-thread data. A program starts with 0. */
static inline uintptr_t cpu_spare_base(void)
{
    uintptr_t base;
    CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0);
    return base;
}

/* Writes a function that returns `value`. */
static inline void cpu_write_function(void *place, uint32_t value)
{
    struct __attribute__((packed)) {
        uint8_t mov_eax;
        uint32_t value;
        uint8_t ret;
    } code = {0xb8, value, 0xc3};
    memcpy(place, &code, sizeof code);
}

/* Writes a function that makes this system call with the function's first four arguments. */
static inline void cpu_write_system_call(void *place, uint32_t number)
{
    struct __attribute__((packed)) {
        uint8_t set_other_arguments[9];
        uint8_t mov_eax;
        uint32_t number;
        uint8_t syscall[2];
        uint8_t ret;
    } code = {
        {0x49, 0x89, 0xca, 0x45, 0x31, 0xc0, 0x45, 0x31, 0xc9}, 0xb8, number, {0x0f, 0x05}, 0xc3};
    memcpy(place, &code, sizeof code);
}

static inline uint32_t cpu_call_function(void *place)
{
    return ((uint32_t(*)(void))place)();
}
