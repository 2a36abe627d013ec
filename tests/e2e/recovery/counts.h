/* Holds the counts that a thread would give, if it were taken out now, against the reference. */
#pragma once

#include "control/flow.h"
#include "reference.h"
#include "translate/recover.h"

struct solution {
    uint64_t inputs; /* their hash */
    uint64_t checksum;
};

struct counts {
    struct tally tally;
    struct flow flow;
    struct solution solved;
    addr_t next_mark;
    bool is_counting;
    uint64_t
        checksum; /* of the edges that were counted; while counting, less all up to its start */
};

/* The thread has entered the cache, or has been taken out. */
void counts_begin(struct counts *counts, const struct slot_handle *slot, const struct moment *now);
void counts_end(struct counts *counts, const struct moment *now, const struct point *point,
                addr_t scratch);

struct counts_view {
    const struct slot_handle *slot;
    const struct modules *modules;
    const struct counters *counters;
    const struct point *point;
    addr_t cursor;
    addr_t scratch;
};

/* NULL, or how they differ. It must see each mark at the moment when it is put. */
const char *counts_difference(struct counts *counts, const struct moment *now,
                              struct counts_view view);

void counts_free(struct counts *counts);
