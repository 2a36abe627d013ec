/* The mirror on AArch64. It is indexed by the low 16 bits of the native return address, which
 * unlike the stack pointer can be an operand. An entry is a pair of words, so one instruction
 * writes it. Entries go downward from the slot, which makes finding one a single subtraction. */
#pragma once

#include "runtime/abi.h"

enum {
    MIRROR_TWIN = -16,
    MIRROR_NATIVE = -8,
    MIRROR_SHIFT = 2,
};

static inline struct mirror_place cpu_mirror_place(enum version version, addr_t callers_sp,
                                                   addr_t return_address)
{
    (void)callers_sp;
    ptrdiff_t index = (ptrdiff_t)version * MIRROR_STRIDE +
                      (ptrdiff_t)(return_address % MIRROR_SIZE << MIRROR_SHIFT);
    return (struct mirror_place){MIRROR_NATIVE - index, MIRROR_TWIN - index};
}
