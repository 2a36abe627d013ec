#include "profile/profile.h"

#include "profile/counter.h"

enum transfer transfer_of(const struct replayed_branch *branch)
{
    static const enum transfer when_taken[BRANCH_KINDS] = {
        [BRANCH_CONDITIONAL] = TRANSFER_TAKEN,
        [BRANCH_JUMP] = TRANSFER_JUMP,
        [BRANCH_CALL] = TRANSFER_CALL,
        [BRANCH_INDIRECT_JUMP] = TRANSFER_INDIRECT_JUMP,
        [BRANCH_INDIRECT_CALL] = TRANSFER_INDIRECT_CALL,
        [BRANCH_RETURN] = TRANSFER_RETURN,
    };
    return branch->taken ? when_taken[branch->block->kind] : TRANSFER_NOT_TAKEN;
}

const char *transfer_name(enum transfer transfer)
{
    static const char *const names[TRANSFERS] = {
        [TRANSFER_TAKEN] = "taken",         [TRANSFER_NOT_TAKEN] = "not-taken",
        [TRANSFER_JUMP] = "jump",           [TRANSFER_CALL] = "call",
        [TRANSFER_INDIRECT_JUMP] = "ijump", [TRANSFER_INDIRECT_CALL] = "icall",
        [TRANSFER_RETURN] = "return",
    };
    return names[transfer];
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge_key *a = left;
    const struct edge_key *b = right;
    int order = location_compare(a->from, b->from);
    if (!order)
        order = location_compare(a->to, b->to);
    return order ? order : ORDER(a->transfer, b->transfer);
}

static int compare_runs(const void *left, const void *right)
{
    const struct run_key *a = left;
    const struct run_key *b = right;
    int order = location_compare((struct location){a->binary, a->start},
                                 (struct location){b->binary, b->start});
    if (!order)
        order = ORDER(a->last, b->last);
    return order ? order : ORDER(a->after_return, b->after_return);
}

struct profile *profile_count(struct trace *trace)
{
    struct profile *profile = NEW(struct profile);
    profile->by_thread = mem_zeroed(trace->catalog.threads.count, sizeof(uint64_t));
    profile->by_binary = mem_zeroed(trace->catalog.binaries.count, sizeof(uint64_t));
    counter_run(trace, profile, COUNTER_MAX_STRIDES);

    tally_seal(&profile->edges);
    tally_seal(&profile->runs);
    vec_sort(&profile->edges, compare_edges);
    vec_sort(&profile->runs, compare_runs);
    vec_each (edge, &profile->edges) {
        profile->branches += edge->count;
        profile->by_transfer[edge->key.transfer] += edge->count;
        profile->by_binary[edge->key.from.binary->index] += edge->count;
    }
    return profile;
}

void profile_drop(struct profile **profile)
{
    if (!*profile)
        return;
    tally_free(&(*profile)->edges);
    tally_free(&(*profile)->runs);
    free((*profile)->by_thread);
    free((*profile)->by_binary);
    free(TAKE(*profile));
}
