/* The mirror on AArch64. An entry is a pair of words, so one instruction writes it. Entries go
 * downward from the slot as the stack pointer's low 16 bits go up, which makes the index a single
 * subtraction. */
#pragma once

#include "runtime/abi.h"

enum {
    MIRROR_TWIN = -16,
    MIRROR_NATIVE = -8,
    MIRROR_DISTANCE = MIRROR_SIZE + 0x1000, /* from one version's to the next */
};

static inline struct mirror_place cpu_mirror_place(enum version version, addr_t callers_sp)
{
    ptrdiff_t index = (ptrdiff_t)version * MIRROR_DISTANCE + (ptrdiff_t)(callers_sp % MIRROR_SIZE);
    return (struct mirror_place){MIRROR_NATIVE - index, MIRROR_TWIN - index};
}
