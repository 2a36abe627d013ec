/* A tool's copies of a block go by its address with a tag, which no program's address has. */
#pragma once

#include "base/core.h"

enum {
    COPY_TAG = 0xa5c0,
    COPY_SHIFT = 48,
    COPIES = 4,
};

static inline addr_t copy_key(addr_t pc, unsigned copy)
{
    return copy ? pc | (addr_t)(COPY_TAG + copy) << COPY_SHIFT : pc;
}

static inline unsigned copy_of(addr_t key)
{
    uint64_t copy = (key >> COPY_SHIFT) - COPY_TAG;
    return copy < COPIES ? (unsigned)copy : 0;
}

static inline addr_t copy_pc(addr_t key)
{
    return copy_of(key) ? key % ((addr_t)1 << COPY_SHIFT) : key;
}
