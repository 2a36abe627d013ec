/* The mirror on x86-64. It is indexed by the low 16 bits of the address of the word that a call
 * pushes. Each version has a table of native addresses and one of their twins. Below each table lie
 * 64 KiB that stay zero. The odd offsets keep a stack word and its two mirror words in different
 * cache sets. */
#pragma once

#include "runtime/abi.h"

enum {
    WORD = sizeof(addr_t),
    SLOT_MIRROR_NATIVE = SLOT_MIRRORS + MIRROR_SIZE + 0x440,
    SLOT_MIRROR_CACHE = SLOT_MIRRORS + 3 * MIRROR_SIZE + 0x880,
};

static inline struct mirror_place cpu_mirror_place(enum version version, addr_t callers_sp,
                                                   addr_t return_address)
{
    (void)return_address;
    ptrdiff_t index =
        (ptrdiff_t)version * MIRROR_STRIDE + (ptrdiff_t)((callers_sp - WORD) % MIRROR_SIZE);
    return (struct mirror_place){index + SLOT_MIRROR_NATIVE, index + SLOT_MIRROR_CACHE};
}
