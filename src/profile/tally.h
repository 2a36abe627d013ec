/* A set of items, each found by the key that it starts with and numbered as it is added.
 * Keys are compared as bytes, so they must have no padding. Adding moves the items. */
#pragma once

#include "base/vec.h"

struct tally_index {
    uint32_t *slots; /* positions, counting from 1 */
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
        vec_reserve(tally, 1);                                                              \
        struct tally_view view_ = {(tally)->items, &(tally)->count, sizeof *(tally)->items, \
                                   sizeof *key_, &(tally)->index};                          \
        &(tally)->items[tally_position(view_, key_)];                                       \
    })

/* Forgets the keys and keeps the items, which may then be sorted. Nothing may be added after. */
#define tally_seal(tally) tally_index_free(&(tally)->index)

#define tally_free(tally) (tally_seal(tally), vec_free(tally))

/* For the macros. */
struct tally_view {
    void *items; /* with room for one more */
    size_t *count;
    size_t item_size;
    size_t key_size;
    struct tally_index *index;
};

size_t tally_position(struct tally_view tally, const void *key);
void tally_index_free(struct tally_index *index);
