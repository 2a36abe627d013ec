/* What one thread has counted, in no order. The ledgers of all threads add up to a profile. */
#pragma once

#include "profile/profile.h"

enum {
    PARTS = 8
};

/* A sampled trace is dealt into parts, a window or burst at a time, so that they can be compared.
 */
struct parts {
    uint64_t counts[PARTS];
};

struct ledger_edge {
    struct edge_key key;
    struct parts parts;
};

enum landing_cause {
    LANDING_BRANCH,
    LANDING_RETURN,
    LANDING_FALL, /* a conditional was not taken */
};

/* In a trace of edges: how often control set out for a branch, and from where. */
struct landing {
    struct landing_key {
        struct location branch; /* the first that is met */
        addr_t start;           /* where it landed; after a fall, the conditional */
        uint64_t cause;         /* enum landing_cause */
    } key;
    uint64_t count;
};

struct ledger {
    const struct catalog *catalog;
    TALLY(struct ledger_edge) edges;
    TALLY(struct run) runs;
    TALLY(struct landing) landings;
    TALLY(struct entry_balance) entries;
    struct map by_window;
    uint64_t *by_thread; /* branches, by the thread's index */
};

void ledger_open(struct ledger *ledger, const struct catalog *catalog);
void ledger_close(struct ledger *ledger);

/* Adds the other, and closes it. */
void ledger_absorb(struct ledger *ledger, struct ledger *other);

/* The edge that a branch took, which lasts until the next is asked for. */
struct ledger_edge *ledger_edge_of(struct ledger *ledger, const struct replayed_branch *branch);

void ledger_add_to_window(struct ledger *ledger, uint64_t window, uint64_t branches);
void ledger_add_run(struct ledger *ledger, const struct run_key *key, uint64_t count);

static inline void parts_add(struct parts *parts, const struct parts *more)
{
    for (size_t i = 0; i < PARTS; i++)
        parts->counts[i] += more->counts[i];
}

static inline uint64_t parts_total(const struct parts *parts)
{
    uint64_t total = 0;
    for (size_t i = 0; i < PARTS; i++)
        total += parts->counts[i];
    return total;
}
