/* Facts about ranges of addresses, which may overlap and repeat. All zero is empty.
 * Add them all, call spans_index once, then look them up. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct span {
    struct range range;
    const char *text; /* not owned */
    uint64_t number;
    addr_t reach; /* the highest end of this span and those before it */
};

struct spans {
    struct span *items;
    size_t count;
    size_t capacity;
    struct map positions; /* by hash, counting from 1; only until spans_index */
};

/* Returns false for an empty span or a repeat, which take no memory. Every process that maps a file
 * repeats what is known of it. */
bool spans_add(struct spans *spans, struct range range, const char *text, uint64_t number);
void spans_index(struct spans *spans);
void spans_free(struct spans *spans);

/* Of the spans that hold the address, the one that starts last; or NULL. */
const struct span *spans_find(const struct spans *spans, addr_t address);
