/* A set of items, each found by the key that it starts with and numbered as it is added.
 * Keys are compared as 64-bit words, so they must have no padding. Adding moves the items. */
#pragma once

#include "base/vec.h"

#include <string.h>

struct tally_slot {
    uint32_t position; /* counting from 1 */
    uint32_t hash;     /* so that neither a collision nor growth need touch an item */
};

struct tally_index {
    struct tally_slot *slots;
    size_t capacity; /* 0 or a power of two */
};

/* The type's first member is named `key`. All zero is empty, and vec_each works on it. */
#define TALLY(type)               \
    struct {                      \
        type *items;              \
        size_t count;             \
        size_t capacity;          \
        struct tally_index index; \
    }

/* The item with the key that the second argument points to; a zeroed one is added if need be. */
#define tally_get(tally, key_pointer)                                                       \
    ({                                                                                      \
        const __typeof__((tally)->items->key) *key_ = (key_pointer);                        \
        _Static_assert(sizeof *key_ % sizeof(uint64_t) == 0, "a key is whole words");       \
        vec_reserve(tally, 1);                                                              \
        struct tally_view view_ = {(tally)->items, &(tally)->count, sizeof *(tally)->items, \
                                   sizeof *key_, &(tally)->index};                          \
        &(tally)->items[tally_position(view_, key_)];                                       \
    })

/* Forgets the keys and keeps the items, which may then be sorted. Nothing may be added after. */
#define tally_seal(tally) tally_index_free(&(tally)->index)

/* Empties it, and keeps its memory. */
#define tally_clear(tally) (tally_index_clear(&(tally)->index), (tally)->count = 0)

#define tally_free(tally) (tally_seal(tally), vec_free(tally))

/* For the macros. */
struct tally_view {
    void *items; /* with room for one more */
    size_t *count;
    size_t item_size;
    size_t key_size;
    struct tally_index *index;
};

void tally_index_grow(struct tally_index *index);
void tally_index_clear(struct tally_index *index);
void tally_index_free(struct tally_index *index);

static inline uint64_t tally_word(const void *key, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)key + offset, sizeof word);
    return word;
}

static inline uint32_t tally_hash(const void *key, size_t size)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t hash = 0;
#pragma GCC unroll 8
    for (size_t at = 0; at < size; at += sizeof hash)
        hash = ((hash << 32 | hash >> 32) ^ tally_word(key, at)) * golden_ratio;
    return (uint32_t)(((hash ^ hash >> 32) * golden_ratio) >> 32);
}

static inline bool tally_keys_match(const void *a, const void *b, size_t size)
{
    uint64_t differences = 0;
#pragma GCC unroll 8
    for (size_t at = 0; at < size; at += sizeof differences)
        differences |= tally_word(a, at) ^ tally_word(b, at);
    return !differences;
}

/* Inlined, so that the sizes are constants. */
__attribute__((always_inline)) static inline size_t tally_position(struct tally_view tally,
                                                                   const void *key)
{
    if (2 * *tally.count >= tally.index->capacity)
        tally_index_grow(tally.index);
    uint32_t hash = tally_hash(key, tally.key_size);
    for (size_t at = hash;; at++) {
        struct tally_slot *slot = &tally.index->slots[at & (tally.index->capacity - 1)];
        if (!slot->position) {
            void *item = (char *)tally.items + *tally.count * tally.item_size;
            memcpy(memset(item, 0, tally.item_size), key, tally.key_size);
            *slot = (struct tally_slot){(uint32_t)++ * tally.count, hash};
            return slot->position - 1;
        }
        const void *item = (char *)tally.items + (slot->position - 1) * tally.item_size;
        if (slot->hash == hash && tally_keys_match(item, key, tally.key_size))
            return slot->position - 1;
    }
}
