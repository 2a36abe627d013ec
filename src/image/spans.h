/* Arrays whose items begin with a `struct range`. */
#pragma once

#include "base/vec.h"

/* For vec_sort: by start, and longest first. */
static inline int span_compare(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(b->end, a->end);
}

static inline void *span_search(void *items, size_t count, size_t item_size, struct range within)
{
    size_t low = 0;
    size_t high = count;
    struct range *first = NULL;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct range *span = (void *)((char *)items + middle * item_size);
        if (span->end <= within.start) {
            low = middle + 1;
        } else {
            high = middle;
            first = span;
        }
    }
    return first && within.start < within.end && first->start < within.end ? first : NULL;
}

/* The first item that overlaps `within`, or NULL. The items are sorted and disjoint. */
#define span_find(vec, within)                                             \
    ((__typeof__(&(vec)->items[0]))span_search((vec)->items, (vec)->count, \
                                               sizeof((vec)->items[0]), within))
