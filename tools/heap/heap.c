#include "heap.h"

PERCH_HANDLER static bool is_same(const struct stack *a, const struct stack *b)
{
    uint64_t differences = 0;
    for (size_t i = 0; i < STACK_DEPTH; i++)
        differences |= a->frames[i] ^ b->frames[i];
    return !differences;
}

/* Two threads may add the same stack at once, and one copy is then wasted. */
PERCH_HANDLER uint32_t depot_note(struct perch_state *state, struct depot *depot)
{
    struct stack stack;
    uint64_t hash = 0;
    size_t depth = perch_backtrace(state, stack.frames, STACK_DEPTH);
    for (size_t i = 0; i < STACK_DEPTH; i++) {
        stack.frames[i] = i < depth ? stack.frames[i] : 0;
        hash = (hash << 7 | hash >> 57) ^ stack.frames[i];
    }
    uint32_t own = 0;
    for (uint64_t place = hash * UINT64_C(0x9e3779b97f4a7c15) >> 40;; place++) {
        _Atomic uint32_t *slot = &depot->slots[place % COUNT_OF(depot->slots)];
        uint32_t number = atomic_load_explicit(slot, memory_order_acquire);
        if (!number && !own) {
            own = depot->count + 1 < MOST_STACKS ? ++depot->count : MOST_STACKS;
            if (own >= MOST_STACKS)
                return 0;
            depot->stacks[own] = stack;
        }
        if (!number && atomic_compare_exchange_strong(slot, &number, own))
            return own;
        if (is_same(&depot->stacks[number % MOST_STACKS], &stack))
            return number;
    }
}

PERCH_HANDLER struct found_block index_search(const struct perch_state *state,
                                              perch_shadow_id index, perch_addr address,
                                              uint64_t distance)
{
    for (uint64_t back = 0; back <= SMALLER(distance, address); back += INDEX_GRANULE) {
        union block block = {*index_entry(state, index, address - back)};
        if (block.bits && block_start(block, address - back) <= address)
            return (struct found_block){block_start(block, address - back), block};
    }
    return (struct found_block){0};
}
