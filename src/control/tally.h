/* What the controller knows of one thread's counts besides the counters in its slot: where its
 * path began and ended, and whose each pair's counter is. All zero is empty. */
#pragma once

#include "base/map.h"
#include "cache/slots.h"

struct pair_total {
    addr_t site;
    addr_t target;
    uint64_t count;
    uint64_t base; /* what the counter stood at when it last became this pair's */
};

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
    VEC(struct correction) corrections;
    addr_t site; /* of the marks being read */
    addr_t target;
    bool is_used;
};

void tally_add_starts(struct tally *tally, addr_t pc, int64_t count);

/* The thread was stopped at the point, with this native PC and this in the scratch register. */
void tally_correct_stop(struct tally *tally, const struct point *point, addr_t pc, addr_t scratch);

/* Takes one of the MARK_PAIR marks. False if there are more pairs than any program has. */
bool tally_follow_mark(struct tally *tally, enum mark mark, uint64_t value);

/* Brings the pairs' counts up to date. The thread must not be running. */
void tally_read_pairs(struct tally *tally, const struct slot_handle *slot);

void tally_free(struct tally *tally);
