/* For handlers of tools that follow the heap: stacks by number, and blocks by address. Nothing here
 * takes a lock, since a thread may wait for the controller while it has one. */
#pragma once

#include "../common.h"

#include <stdatomic.h>

#define HANDLER_INLINE static inline PERCH_HANDLER

HANDLER_INLINE void *memory_at(perch_addr address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

enum {
    STACK_DEPTH = 12,
    MOST_STACKS = 1 << 18,
};

/* The PC, return addresses, and then zeros. */
struct stack {
    perch_addr frames[STACK_DEPTH];
};

/* In a process's data. Stack 0 is empty, and stands for all that there was no room for. */
struct depot {
    _Atomic uint32_t count;
    _Atomic uint32_t slots[2 * MOST_STACKS];
    struct stack stacks[MOST_STACKS];
};

/* The number of the thread's present stack. */
PERCH_HANDLER uint32_t depot_note(struct perch_state *state, struct depot *depot);

/* For the controller, which may be given any number. */
static inline struct stack depot_stack(const struct depot *depot, uint32_t number)
{
    return depot ? depot->stacks[number % MOST_STACKS] : (struct stack){0};
}

enum block_state {
    BLOCK_NONE,
    BLOCK_LIVE,
    BLOCK_FREED,
};

enum family {
    FAMILY_MALLOC,
    FAMILY_NEW,
    FAMILY_NEW_ARRAY,
};

/* The index is a shadow that has one of these for each granule in which a block starts. */
union block {
    uint64_t bits;
    struct {
        uint64_t size : 36;
        uint64_t stack : 21;
        uint64_t is_sketched : 1; /* only its ends have marks */
        uint64_t family : 2;
        uint64_t state : 2;
        uint64_t is_in_second_half : 1;
        uint64_t has_no_zone : 1; /* the program has asked for all that the allocator gave */
    };
};

enum {
    BLOCK_ALIGNMENT = 16,
    INDEX_GRANULE = 2 * BLOCK_ALIGNMENT,
};

#define LARGEST_BLOCK ((UINT64_C(1) << 36) - 1)

static inline perch_shadow_id index_new(void)
{
    return perch_shadow_new(sizeof(union block), INDEX_GRANULE);
}

HANDLER_INLINE union block block_new(uint64_t size, uint32_t stack, enum family family)
{
    return (union block){.size = size & LARGEST_BLOCK,
                         .stack = stack % MOST_STACKS,
                         .family = family % 4,
                         .state = BLOCK_LIVE};
}

HANDLER_INLINE perch_addr block_start(union block block, perch_addr in_granule)
{
    return in_granule / INDEX_GRANULE * INDEX_GRANULE +
           (block.is_in_second_half ? BLOCK_ALIGNMENT : 0);
}

HANDLER_INLINE _Atomic uint64_t *index_entry(const struct perch_state *state, perch_shadow_id index,
                                             perch_addr start)
{
    return perch_shadow(state, index, start);
}

/* All zero unless one starts just there. */
HANDLER_INLINE union block index_get(const struct perch_state *state, perch_shadow_id index,
                                     perch_addr start)
{
    union block block = {
        atomic_load_explicit(index_entry(state, index, start), memory_order_relaxed)};
    return block_start(block, start) == start ? block : (union block){0};
}

HANDLER_INLINE void index_set(const struct perch_state *state, perch_shadow_id index,
                              perch_addr start, union block block)
{
    block.is_in_second_half = block.bits && start % INDEX_GRANULE;
    atomic_store_explicit(index_entry(state, index, start), block.bits, memory_order_relaxed);
}

struct found_block {
    perch_addr start; /* or 0 */
    union block block;
};

/* The last that starts at the address or at most so far before it. */
PERCH_HANDLER struct found_block index_search(const struct perch_state *state,
                                              perch_shadow_id index, perch_addr address,
                                              uint64_t distance);
