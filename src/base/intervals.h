/* Pointers by ranges of addresses, where a later range takes its place from earlier ones. All zero
 * is empty. */
#pragma once

#include "base/core.h"

struct intervals {
    void *root;
};

struct interval {
    struct range range; /* what is left of it */
    void *value;
};

void intervals_set(struct intervals *intervals, struct range range, void *value);
void intervals_remove(struct intervals *intervals, struct range range);
void intervals_free(struct intervals *intervals);

/* The lowest that overlaps the range, or NULL. */
const struct interval *intervals_first(const struct intervals *intervals, struct range range);

/* NULL if none has the address. */
void *intervals_at(const struct intervals *intervals, addr_t address);

#define each_interval(each, intervals, within)                                   \
    for (const struct interval *each = intervals_first(intervals, within); each; \
         (each) = intervals_first(intervals, (struct range){(each)->range.end, (within).end}))
