/* How often each instruction ran. The trace must have been opened with DETAIL_CODE.
 *
 * Whatever a branch leads to runs as far as the next branch. For paths this is exact, since it is
 * known where stretches began and ended. For edges it can be out by one for each of those. */
#pragma once

#include "profile/profile.h"

/* Straight-line code in which all instructions ran equally often. */
struct covered {
    struct location start;
    addr_t end;
    uint64_t count;
};

/* Ascending and disjoint, and only code that is wanted and has run. */
struct coverage {
    struct covered *items;
    size_t count;
    size_t capacity;
};

struct coverage coverage_of(const struct profile *profile);
void coverage_drop(struct coverage *coverage);

/* The index of the first item that ends after the location. */
size_t coverage_first(const struct coverage *coverage, struct location location);

uint64_t coverage_at(const struct coverage *coverage, struct location location);
