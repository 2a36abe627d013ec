#include "profile/hot.h"

#include "profile/plt.h"

static void add_call(struct hot *hot, struct plt *plt, struct function caller,
                     const struct edge *edge)
{
    struct hot_call_key key = {caller, plt_callee(plt, edge->key.to)};
    if (location_is_wanted(key.callee.start))
        tally_get(&hot->functions, &key.callee)->calls += edge->count;
    struct hot_call *call = tally_get(&hot->calls, &key);
    call->count += edge->count;
    if (edge->count > call->site_count) {
        call->site = edge->key.from;
        call->site_count = edge->count;
    }
}

static void add_conditional(struct hot *hot, const struct edge *edge)
{
    struct hot_branch *branch = tally_get(&hot->branches, &edge->key.from);
    branch->count += edge->count;
    if (edge->key.transfer == TRANSFER_TAKEN)
        branch->taken += edge->count;
}

static void add_edge(struct hot *hot, struct plt *plt, const struct edge *edge)
{
    uint64_t transfer = edge->key.transfer;
    struct function function = function_at(edge->key.from);
    bool is_wanted = location_is_wanted(edge->key.from);
    if (is_wanted)
        tally_get(&hot->functions, &function)->branches += edge->count;
    if (is_wanted && (transfer == TRANSFER_TAKEN || transfer == TRANSFER_NOT_TAKEN))
        add_conditional(hot, edge);
    else if (transfer == TRANSFER_CALL || transfer == TRANSFER_INDIRECT_CALL)
        add_call(hot, plt, function, edge);
}

static int compare_functions(const void *left, const void *right)
{
    const struct hot_function *a = left;
    const struct hot_function *b = right;
    return a->branches != b->branches ? ORDER(b->branches, a->branches)
                                      : location_compare(a->key.start, b->key.start);
}

static int compare_branches(const void *left, const void *right)
{
    const struct hot_branch *a = left;
    const struct hot_branch *b = right;
    return a->count != b->count ? ORDER(b->count, a->count) : location_compare(a->key, b->key);
}

static int compare_calls(const void *left, const void *right)
{
    const struct hot_call *a = left;
    const struct hot_call *b = right;
    if (a->count != b->count)
        return ORDER(b->count, a->count);
    int order = location_compare(a->key.caller.start, b->key.caller.start);
    return order ? order : location_compare(a->key.callee.start, b->key.callee.start);
}

struct hot hot_rank(const struct profile *profile, size_t top)
{
    struct hot hot = {0};
    AUTO(plt_drop) struct plt plt = plt_survey(profile);
    vec_each (edge, &profile->edges)
        add_edge(&hot, &plt, edge);

    tally_seal(&hot.functions);
    tally_seal(&hot.branches);
    tally_seal(&hot.calls);
    vec_sort(&hot.functions, compare_functions);
    vec_sort(&hot.branches, compare_branches);
    vec_sort(&hot.calls, compare_calls);
    if (top) {
        hot.functions.count = MIN(hot.functions.count, top);
        hot.branches.count = MIN(hot.branches.count, top);
        hot.calls.count = MIN(hot.calls.count, top);
    }
    return hot;
}

void hot_drop(struct hot *hot)
{
    tally_free(&hot->functions);
    tally_free(&hot->branches);
    tally_free(&hot->calls);
}
