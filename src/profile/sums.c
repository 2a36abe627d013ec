#include "profile/sums.h"

#include "trace/counts.h"

/* The first block with a branch from this one on, or NULL. */
static const struct linked_block *next_with_branch(const struct linked_block *block,
                                                   uint32_t generation)
{
    while (block && block->kind == BRANCH_NONE)
        block = block_as_of(block->at_end, generation);
    return block;
}

static void add_landing(struct ledger *ledger, const struct edge_key *edge,
                        const struct counted_branch *counted)
{
    const struct linked_block *next = next_with_branch(counted->branch.next, counted->generation);
    if (!next)
        return;
    bool fell = edge->transfer == TRANSFER_NOT_TAKEN;
    struct location start = fell ? edge->from : edge->to;
    struct landing_key key = {block_locate_branch(next), start.address, LANDING_BRANCH};
    if (fell)
        key.cause = LANDING_FALL;
    else if (edge->transfer == TRANSFER_RETURN)
        key.cause = LANDING_RETURN;
    if (key.branch.binary == start.binary)
        tally_get(&ledger->landings, &key)->count += counted->count;
}

static void add_count(void *context, const struct counted_branch *counted)
{
    struct ledger *ledger = context;
    struct ledger_edge *edge = ledger_edge_of(ledger, &counted->branch);
    edge->parts.counts[counted->round % PARTS] += counted->count;
    if (location_is_wanted(edge->key.from))
        ledger->by_thread[counted->thread->index] += counted->count;
    add_landing(ledger, &edge->key, counted);
}

struct scan_totals sums_run(const struct trace *trace, struct ledger *ledgers, size_t count)
{
    return trace_scan_counts(trace, add_count, ledgers, count, sizeof *ledgers);
}
