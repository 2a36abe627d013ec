/* Keeps `perch adapt` within its budget. The target's CPU time is income, as in control/governor.h.
 * When something is wrong, it may draw an advance of a minute's income. Routine sampling draws
 * little of that, and less as the run nears its end. It never owes more than the advance, even
 * if the load falls. */
#pragma once

#include "judge/journal.h"

struct purse {
    double budget; /* a share */
    uint64_t end;  /* of the run, or NEVER */
    double load;   /* in CPUs, lately */
    double balance;
    uint64_t now;
    uint64_t spent;
    unsigned unsampled; /* ticks in a row */
};

/* `spent` is the total so far. */
void purse_settle(struct purse *purse, const struct journal_tick *tick, uint64_t spent);

/* A closer look. */
bool purse_affords(const struct purse *purse, uint64_t cost);
bool purse_affords_stacks(const struct purse *purse, bool is_curious);

/* Whether routine work should be done less often. */
bool purse_is_tight(const struct purse *purse);

/* Whether even the least sampling has had to stop. */
bool purse_is_empty(const struct purse *purse);
