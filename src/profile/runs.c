#include "profile/runs.h"

/* So many runs have begun alike, and have not ended yet. */
struct bundle {
    addr_t start;
    bool after_return;
    uint64_t count;
};

struct bundles {
    struct bundle *items;
    size_t count;
    size_t capacity;
};

/* The runs that fell through a conditional, until the next branch takes them up. */
struct fallen {
    struct location key;
    struct bundles bundles;
};

struct sweep {
    struct ledger *ledger;
    const struct profile *profile;
    size_t edge; /* the first whose source has not been passed */
    TALLY(struct fallen) fallen;
    struct bundles open; /* those that reach the branch at hand */
};

static int compare_landings(const void *left, const void *right)
{
    const struct landing_key *a = left;
    const struct landing_key *b = right;
    int order = location_compare(a->branch, b->branch);
    if (!order)
        order = ORDER(a->start, b->start);
    return order ? order : ORDER(a->cause, b->cause);
}

/* Only the shorter list is copied. */
static void take_up(struct bundles *open, struct bundles *more)
{
    if (more->count > open->count) {
        struct bundles longer = *more;
        *more = *open;
        *open = longer;
    }
    vec_each (bundle, more)
        vec_push(open, *bundle);
    vec_free(more);
}

static void land(struct sweep *sweep, const struct landing *landing)
{
    const struct landing_key *key = &landing->key;
    struct location start = {key->branch.binary, key->start};
    if (key->cause == LANDING_FALL)
        take_up(&sweep->open, &tally_get(&sweep->fallen, &start)->bundles);
    else
        vec_push(&sweep->open,
                 (struct bundle){key->start, key->cause == LANDING_RETURN, landing->count});
}

/* Takes up to `most` of the runs that began last. */
static struct bundle take_latest(struct bundles *open, uint64_t most)
{
    struct bundle *latest = vec_last(open);
    struct bundle taken = *latest;
    taken.count = MIN(most, latest->count);
    latest->count -= taken.count;
    open->count -= !latest->count;
    return taken;
}

static void end_runs(struct sweep *sweep, struct location branch, uint64_t count)
{
    while (count && sweep->open.count) {
        struct bundle ended = take_latest(&sweep->open, count);
        struct run_key key = {branch.binary, ended.start, branch.address, ended.after_return};
        ledger_add_run(sweep->ledger, &key, ended.count);
        count -= ended.count;
    }
}

static void keep_at_most(struct bundles *open, uint64_t most)
{
    size_t kept = 0;
    for (; kept < open->count && most; kept++) {
        open->items[kept].count = MIN(open->items[kept].count, most);
        most -= open->items[kept].count;
    }
    open->count = kept;
}

static void pass_branch(struct sweep *sweep, struct location branch)
{
    uint64_t taken = 0;
    uint64_t fell = 0;
    for (; sweep->edge < sweep->profile->edges.count; sweep->edge++) {
        const struct edge *edge = &sweep->profile->edges.items[sweep->edge];
        int order = location_compare(edge->key.from, branch);
        if (order > 0)
            break;
        if (order == 0)
            *(edge->key.transfer == TRANSFER_NOT_TAKEN ? &fell : &taken) += edge->count;
    }
    end_runs(sweep, branch, taken);
    keep_at_most(&sweep->open, fell);
    if (sweep->open.count)
        take_up(&tally_get(&sweep->fallen, &branch)->bundles, &sweep->open);
}

void runs_derive(struct ledger *ledger, const struct profile *profile)
{
    tally_seal(&ledger->landings);
    vec_sort(&ledger->landings, compare_landings);
    struct sweep sweep = {.ledger = ledger, .profile = profile};
    vec_each (landing, &ledger->landings) {
        land(&sweep, landing);
        if (landing == vec_last(&ledger->landings) ||
            location_compare(landing[1].key.branch, landing->key.branch) != 0)
            pass_branch(&sweep, landing->key.branch);
    }
    vec_each (fallen, &sweep.fallen)
        vec_free(&fallen->bundles);
    tally_free(&sweep.fallen);
    vec_free(&sweep.open);
    tally_free(&ledger->landings);
}
