/* Whether two processes have the same code at the same addresses, as after fork, and the same
 * rights. Code is read from one for the other, so neither must have anything to gain by a lie. */
#pragma once

#include "target/maps.h"

/* All zero is like no other. */
struct likeness {
    VEC(struct code_place {
        struct range range;
        uint64_t offset;
        uint64_t device;
        uint64_t inode; /* or a hash of the vDSO */
        uint64_t may_change;
    }) places;
    char *rights;
};

/* A process that has its own copy of any page of code, as after patching it, is like no other. */
struct likeness likeness_of(const struct process *process, const struct maps *maps);
bool likeness_shows_file(const struct process *process, struct range range);
bool likeness_equal(const struct likeness *a, const struct likeness *b);
void likeness_free(struct likeness *likeness);
