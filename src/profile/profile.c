#include "profile/profile.h"

#include "profile/convergence.h"
#include "profile/counter.h"
#include "profile/runs.h"
#include "profile/scale.h"
#include "profile/strides.h"
#include "profile/sums.h"
#include "trace/crew.h"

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

static void take_edges(struct profile *profile, const struct ledger *ledger)
{
    vec_reserve(&profile->edges, ledger->edges.count);
    vec_each (entry, &ledger->edges)
        vec_push(&profile->edges, (struct edge){entry->key, parts_total(&entry->parts)});
    vec_sort(&profile->edges, compare_edges);
}

static void keep_wanted_edges(struct profile *profile)
{
    size_t kept = 0;
    vec_each (edge, &profile->edges) {
        bool is_counted = location_is_wanted(edge->key.from);
        if (is_counted) {
            profile->branches += edge->count;
            profile->by_transfer[edge->key.transfer] += edge->count;
            profile->by_binary[edge->key.from.binary->index] += edge->count;
        }
        if (is_counted || location_is_wanted(edge->key.to))
            profile->edges.items[kept++] = *edge;
    }
    profile->edges.count = kept;
}

struct profile *profile_count_with(struct trace *trace, struct profile_effort effort)
{
    const struct catalog *catalog = &trace->catalog;
    AUTO(mem_drop) struct ledger *ledgers = mem_zeroed(effort.threads, sizeof *ledgers);
    for (size_t i = 0; i < effort.threads; i++)
        ledger_open(&ledgers[i], catalog);

    struct profile *profile = NEW(struct profile);
    profile->totals = catalog->recording.mode == TRACE_MODE_EDGES
                          ? sums_run(trace, ledgers, effort.threads)
                          : counter_run(trace, ledgers, effort);
    struct ledger *all = &ledgers[0];
    for (size_t i = 1; i < effort.threads; i++)
        ledger_absorb(all, &ledgers[i]);

    profile->by_thread = TAKE(all->by_thread);
    profile->by_binary = mem_zeroed(catalog->binaries.count, sizeof(uint64_t));
    profile->by_window = all->by_window;
    all->by_window = (struct map){0};
    profile->scale = scale_of(trace, &profile->totals);
    profile->overlap = convergence_estimate(trace, &profile->totals, all);
    take_edges(profile, all);
    runs_derive(all, profile);
    keep_wanted_edges(profile);
    vec_each (run, &all->runs)
        if (location_is_wanted((struct location){run->key.binary, run->key.start}))
            vec_push(&profile->runs, *run);
    vec_each (entry, &all->entries)
        vec_push(&profile->entries, *entry);
    vec_sort(&profile->runs, compare_runs);
    ledger_close(all);
    return profile;
}

struct profile *profile_count(struct trace *trace)
{
    return profile_count_with(trace,
                              (struct profile_effort){crew_size_for(trace->bulk), STRIDES_MAX});
}

size_t profile_first_edge(const struct profile *profile, struct location from)
{
    size_t low = 0;
    size_t high = profile->edges.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (location_compare(profile->edges.items[middle].key.from, from) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void profile_drop(struct profile **profile)
{
    if (!*profile)
        return;
    vec_free(&(*profile)->edges);
    vec_free(&(*profile)->runs);
    vec_free(&(*profile)->entries);
    map_free(&(*profile)->by_window);
    free((*profile)->by_thread);
    free((*profile)->by_binary);
    free(TAKE(*profile));
}
