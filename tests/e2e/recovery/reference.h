/* The subject's native run, instruction by instruction. It ends with a return to address 0. */
#pragma once

#include "control/tally.h"
#include "subject.h"

/* The moment before an instruction. */
struct moment {
    struct state state;
    size_t step_bytes;      /* how much of the path lies before it */
    size_t stamps;          /* and how many calls and returns */
    uint64_t edge_checksum; /* the sum of the hashes of that path's edges */
    bool kills_flags;       /* as tried on the CPU, so that no decoder's word is taken for it */
    bool only_moves_on;     /* it changes nothing but the PC */
};

struct reference {
    const char *path;
    addr_t memory;
    uint64_t edge_checksum;
    size_t stamps;
    VEC(struct moment) moments;
    VEC(uint8_t) steps; /* as in base/branch.h */
};

static inline uint64_t reference_edge_hash(addr_t from, addr_t to, enum branch_kind kind)
{
    return tally_pair_key(tally_pair_key(from + kind, to), 0);
}

struct reference reference_record(const char *path);
void reference_free(struct reference *reference);

/* NULL, or the first thing in which a state differs from a native one. The text lasts until the
 * next call. Memory counts from the bottom of the red zone up. */
const char *reference_difference(const struct reference *reference, const struct state *native,
                                 const struct state *state, uint64_t ignored_flags);
