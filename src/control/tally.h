/* What the controller knows of one thread's counts besides the counters in its slot: where its
 * path began and ended, and whose each pair's counter is. All zero is empty. */
#pragma once

#include "base/map.h"
#include "cache/slots.h"

struct pair_total {
    addr_t site;
    addr_t target;
    uint64_t count;
};

/* Two pairs share one by a chance of one in 2^64. */
static inline uint64_t tally_pair_key(addr_t site, addr_t target)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t mixed = site * golden_ratio;
    return (mixed ^ mixed >> 32) + target;
}

/* A thread that was stopped at a branch had counted it too early, or not yet. */
struct correction {
    addr_t pc;     /* at or before the branch, in its block */
    addr_t target; /* if the branch is an indirect one */
    bool is_early;
};

struct tally {
    struct map starts; /* less the ends, modulo 2^64 */
    VEC(struct pair_total) pairs;
    struct map pairs_by_key; /* these two hold an index plus one */
    struct map owners;       /* by the counter's place */
    struct map bases;        /* likewise: what it stood at when it was last read */
    VEC(struct correction) corrections;
    addr_t site; /* of the marks being read */
    addr_t target;
    uint64_t place;
    bool is_used;
};

void tally_add_starts(struct tally *tally, addr_t pc, int64_t count);

/* The thread was stopped at the point, with this native PC and this in the scratch register. */
void tally_correct_stop(struct tally *tally, const struct point *point, addr_t pc, addr_t scratch);

/* Takes one of the MARK_PAIR marks. False for a wrong place, or more pairs than a program has. */
bool tally_follow_mark(struct tally *tally, enum mark mark, uint64_t value);

/* Brings the pairs' counts up to date. The thread must not be running. */
void tally_read_pairs(struct tally *tally, const struct slot_handle *slot);

void tally_free(struct tally *tally);
