/* A growable array of any type. All zero is empty. Growing moves the items. */
#pragma once

#include "base/core.h"

#include <stdlib.h>

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Makes room for `extra` more items. */
#define vec_reserve(vec, extra)                                                                \
    do {                                                                                       \
        size_t needed_ = (vec)->count + (extra);                                               \
        if (needed_ > (vec)->capacity) {                                                       \
            (vec)->capacity = MAX(needed_, 2 * (vec)->capacity + 4);                           \
            (vec)->items = mem_resize((vec)->items, (vec)->capacity, sizeof((vec)->items[0])); \
        }                                                                                      \
    } while (0)

/* The item must not refer to the vector's own storage. */
#define vec_push(vec, ...)                          \
    do {                                            \
        vec_reserve(vec, 1);                        \
        (vec)->items[(vec)->count] = (__VA_ARGS__); \
        (vec)->count++;                             \
    } while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* Removes an item by moving the last one into its place. */
#define vec_remove(vec, index) ((vec)->count--, (vec)->items[index] = (vec)->items[(vec)->count])

#define vec_sort(vec, compare)                                                   \
    do {                                                                         \
        if ((vec)->count > 1)                                                    \
            qsort((vec)->items, (vec)->count, sizeof((vec)->items[0]), compare); \
    } while (0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* `item` points to each item in turn. The loop must not grow the vector. */
#define vec_each(item, vec)                                \
    for (__typeof__((vec)->items[0]) *item = (vec)->items; \
         item && item < (vec)->items + (vec)->count; item++)

/* For comparison functions: -1, 0 or 1. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
