/* The runtime's view of x86-64. */
#pragma once

#include "arch/x86_64/mirror.h"
#include "arch/x86_64/registers.h"

enum {
    CPU_SP = RSP,
    CPU_FP = RBP,
    CPU_SYSCALL_NUMBER = RAX,
    CPU_SYSCALL_RESULT = RAX,
    CPU_PUSHED_BY_CALL = 8,
    CPU_NOTICE_SIZE = X64_NOTICE_SIZE,
};

#define CPU_SYSCALL_ARGUMENTS X64_SYSCALL_ARGUMENTS
#define CPU_ARGUMENTS X64_ARGUMENTS

static inline addr_t cpu_return_address(const struct slot *slot, addr_t pushed)
{
    (void)slot;
    return pushed;
}

static inline addr_t cpu_plain_address(addr_t return_address)
{
    return return_address;
}

/* The flags are packed, and the condition is as instructions encode it. */
static inline bool cpu_condition_holds(uint64_t flags, unsigned condition)
{
    bool overflow = flags & 1;
    bool carry = flags >> 8 & 1;
    bool parity = flags >> 10 & 1;
    bool zero = flags >> 14 & 1;
    bool sign = flags >> 15 & 1;
    const bool holds[] = {overflow,
                          carry,
                          zero,
                          carry || zero,
                          sign,
                          parity,
                          sign != overflow,
                          sign != overflow || zero};
    return condition == X64_IF_BACKWARD ? (flags & X64_PACKED_DIRECTION) != 0
                                        : holds[condition / 2 % 8] != condition % 2;
}

static inline bool cpu_repeats_downward(const struct slot *slot)
{
    return cpu_condition_holds(slot->flags, X64_IF_BACKWARD);
}

static inline uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

static inline int64_t cpu_syscall(struct slot *slot, uint64_t number, uint64_t a, uint64_t b,
                                  uint64_t c, uint64_t d)
{
    (void)slot;
    register uint64_t r10 __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return (int64_t)number;
}

static inline void cpu_after_handler(const struct slot *slot)
{
    (void)slot;
}

static inline void cpu_relax(void)
{
    __asm__ volatile("pause");
}

/* Returns to native code with no help, or returns the address of code that does. */
static inline addr_t cpu_leave(struct slot *slot)
{
    if (slot->is_probed)
        __asm__ volatile("wrgsbase %0" : : "r"(slot));
    return slot_config(slot)->routines.leave;
}
