/* The runtime's view of x86-64. */
#pragma once

#include "arch/x86_64/registers.h"
#include "runtime/syscalls.h"

enum {
    CPU_SP = RSP,
    CPU_SYSCALL_RESULT = RAX
};

static inline void cpu_syscall(uint64_t number, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    register uint64_t r10 __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
}

static inline void cpu_relax(void)
{
    __asm__ volatile("pause");
}

static inline void cpu_read_syscall(const uint64_t *regs, struct syscall *call)
{
    static const uint8_t arguments[] = X64_SYSCALL_ARGUMENTS;
    call->number = regs[RAX];
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        call->args[i] = regs[arguments[i]];
}
