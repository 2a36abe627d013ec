#include "profile/routes.h"

enum {
    MOST_ROUTES = 1 << 17
};

struct draft {
    struct route_step steps[LONGEST_ROUTE];
    size_t length;
    uint64_t hash;
    bool is_wanted;
};

struct finder {
    struct routes routes;
    struct draft *drafts; /* by the thread's index */
    struct draft *draft;
};

static int compare_counts(const void *left, const void *right)
{
    return ORDER(((const struct route *)right)->count, ((const struct route *)left)->count);
}

static void forget_rarer_half(struct routes *routes)
{
    struct routes kept = {.branches = routes->branches};
    tally_seal(&routes->all);
    vec_sort(&routes->all, compare_counts);
    size_t half = routes->all.count / 2;
    kept.most_missed = routes->most_missed + routes->all.items[half].count;
    for (struct route *route = routes->all.items; route < routes->all.items + half; route++) {
        *tally_get(&kept.all, &route->key) = *route;
        route->steps = NULL;
    }
    routes_drop(routes);
    *routes = kept;
}

static void finish_draft(struct routes *routes, struct draft *draft)
{
    if (draft->is_wanted) {
        if (routes->all.count >= MOST_ROUTES)
            forget_rarer_half(routes);
        struct route *route = tally_get(&routes->all, &draft->hash);
        size_t size = draft->length * sizeof *draft->steps;
        if (!route->count++)
            route->steps = memcpy(mem_zeroed(size, 1), draft->steps, size);
        route->length = route->length ? route->length : draft->length;
        routes->branches += draft->length;
    }
    draft->length = draft->hash = 0;
    draft->is_wanted = false;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    hash = (hash ^ word) * golden_ratio;
    return hash ^ hash >> 29;
}

/* A jump out of a PLT stub may go down, and closes no loop. */
static bool closes_loop(const struct replayed_branch *branch)
{
    const struct linked_block *block = branch->block;
    bool is_jump = block->kind == BRANCH_CONDITIONAL || block->kind == BRANCH_JUMP ||
                   block->kind == BRANCH_INDIRECT_JUMP;
    return is_jump && branch->taken && branch->next && branch->next->module == block->module &&
           branch_goes_backward(block_branch_address(block), branch->to);
}

static void add_branch(void *context, const struct replayed_branch *branch)
{
    struct finder *finder = context;
    struct draft *draft = finder->draft;
    struct location from = block_locate_branch(branch->block);
    draft->steps[draft->length++] = (struct route_step){branch->block, branch->taken};
    draft->hash = mix(mix(draft->hash, from.address), 2 * from.binary->index + branch->taken + 1);
    draft->is_wanted = draft->is_wanted || location_is_wanted(from);
    if (draft->length == LONGEST_ROUTE || closes_loop(branch))
        finish_draft(&finder->routes, draft);
}

static enum replay_fault add_segment(void *context, const struct catalog_thread *thread,
                                     struct replay *replay, struct tokens tokens)
{
    struct finder *finder = context;
    finder->draft = &finder->drafts[thread->index];
    return replay_if_sound(replay, tokens, add_branch, finder);
}

static void end_stretch(void *context, const struct catalog_thread *thread, addr_t address,
                        enum trace_edge edge)
{
    (void)address;
    (void)edge;
    struct finder *finder = context;
    finish_draft(&finder->routes, &finder->drafts[thread->index]);
}

static int compare_routes(const void *left, const void *right)
{
    const struct route *a = left;
    const struct route *b = right;
    int order = ORDER(b->count * b->length, a->count * a->length);
    return order ? order : ORDER(a->key, b->key);
}

struct routes routes_find(struct trace *trace)
{
    AUTO(mem_drop) struct draft *drafts = mem_zeroed(trace->catalog.threads.count, sizeof *drafts);
    struct finder finder = {.drafts = drafts};
    trace_scan(trace, &(struct scan_visitor){
                          .context = &finder, .end = end_stretch, .segment = add_segment});
    tally_seal(&finder.routes.all);
    vec_sort(&finder.routes.all, compare_routes);
    return finder.routes;
}

void routes_drop(struct routes *routes)
{
    vec_each (route, &routes->all)
        free(route->steps);
    tally_free(&routes->all);
}
