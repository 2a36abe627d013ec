#include "control/flow.h"

struct flow_branch {
    addr_t pc;
    addr_t target;
    uint8_t size;
    uint8_t kind;

    /* All zero between solutions. Counts are modulo 2^64. */
    struct inflow {
        struct flow_branch *next; /* the direct branch that it leads to if taken */
        uint64_t arrivals;
        uint64_t counted;
        uint64_t not_taken;
        uint32_t waits_for; /* branches that lead to it, and are not solved */
        bool is_open;
    } inflow;
};

struct solving {
    struct flow *flow;
    const struct modules *modules;
    VEC(struct flow_branch *) branches; /* that have been opened */
    count_list edges;
};

/* NULL where control cannot go on in the cache. That may change, so it is not remembered. */
static struct flow_branch *next_branch(const struct solving *s, addr_t start)
{
    struct map *known = &s->flow->next_branches;
    struct flow_branch *branch = map_get_pointer(known, start);
    if (branch)
        return branch;
    struct insn insn = modules_next_branch(s->modules, start);
    if (insn.branch == BRANCH_NONE)
        return NULL;
    branch = map_get_pointer(known, insn.pc);
    if (!branch) {
        branch = pool_alloc(&s->flow->pool, sizeof *branch);
        *branch = (struct flow_branch){
            .pc = insn.pc, .target = insn.target, .size = insn.size, .kind = insn.branch};
        map_set_pointer(known, insn.pc, branch);
    }
    map_set_pointer(known, start, branch);
    return branch;
}

static bool is_direct(const struct flow_branch *branch)
{
    return branch && branch_is_direct(branch->kind);
}

static struct flow_branch *next_direct(const struct solving *s, addr_t start)
{
    struct flow_branch *branch = next_branch(s, start);
    return is_direct(branch) ? branch : NULL;
}

/* Has the branch solved, and all that it leads to. */
static void open_branch(struct solving *s, struct flow_branch *branch)
{
    for (; branch && !branch->inflow.is_open; branch = branch->inflow.next) {
        branch->inflow.is_open = true;
        vec_push(&s->branches, branch);
        branch->inflow.next = next_direct(s, branch->target);
        if (branch->inflow.next)
            branch->inflow.next->inflow.waits_for++;
    }
}

static void arrive(struct solving *s, addr_t pc, uint64_t count)
{
    struct flow_branch *branch = next_direct(s, pc);
    open_branch(s, branch);
    if (branch)
        branch->inflow.arrivals += count;
}

/* Returns the count. One below zero comes of a loss, or of a target that wrote to its slot. */
static uint64_t add_edge(struct solving *s, const struct flow_branch *branch, addr_t to,
                         uint64_t count, bool is_taken)
{
    if ((int64_t)count <= 0)
        return 0;
    vec_push(&s->edges, (struct trace_count){branch->pc, to, count, branch->kind, is_taken});
    return count;
}

static void add_counted(struct solving *s, struct counter counter, uint64_t count)
{
    struct flow_branch *branch = next_direct(s, counter.branch);
    open_branch(s, branch);
    if (branch)
        *(counter.is_not_taken ? &branch->inflow.not_taken : &branch->inflow.counted) += count;
}

/* Returns what to take off the pairs, by their keys. */
static struct map apply_corrections(struct solving *s, const struct tally *tally)
{
    struct map surplus = {0};
    vec_each (correction, &tally->corrections) {
        const struct flow_branch *branch = next_branch(s, correction->pc);
        if (!branch)
            continue;
        uint64_t key = tally_pair_key(branch->pc, correction->target);
        if (is_direct(branch))
            add_counted(s, (struct counter){branch->pc, !correction->is_early},
                        correction->is_early ? UINT64_MAX : 1);
        else
            map_set(&surplus, key, map_get(&surplus, key) + 1);
    }
    return surplus;
}

static void add_pairs(struct solving *s, const struct tally *tally, const struct map *surplus)
{
    vec_each (pair, &tally->pairs) {
        const struct flow_branch *branch = next_branch(s, pair->site);
        uint64_t count = pair->count - map_get(surplus, tally_pair_key(pair->site, pair->target));
        if (branch && branch->pc == pair->site && !is_direct(branch))
            arrive(s, pair->target, add_edge(s, branch, pair->target, count, true));
    }
}

static void add_ways_not_taken(struct solving *s)
{
    for (size_t i = 0, counted = s->branches.count; i < counted; i++) {
        const struct flow_branch *branch = s->branches.items[i];
        addr_t after = branch->pc + branch->size;
        if (add_edge(s, branch, after, branch->inflow.not_taken, false))
            arrive(s, after, branch->inflow.not_taken);
    }
}

/* Solves the branch, and those after it that waited for no other. */
static void solve_from(struct solving *s, struct flow_branch *branch)
{
    while (branch->inflow.is_open && !branch->inflow.waits_for) {
        struct inflow known = branch->inflow;
        branch->inflow.is_open = false;
        uint64_t taken =
            add_edge(s, branch, branch->target, known.arrivals - known.not_taken, true);
        if (!known.next || !known.next->inflow.is_open)
            return;
        branch = known.next;
        branch->inflow.arrivals += taken;
        branch->inflow.waits_for--;
    }
}

/* What still waits afterwards lies on cycles, and each of those has a backward branch. */
static void add_ways_taken(struct solving *s)
{
    vec_each (branch, &s->branches)
        solve_from(s, *branch);
    vec_each (branch, &s->branches) {
        if (!(*branch)->inflow.is_open || !branch_goes_backward((*branch)->pc, (*branch)->target))
            continue;
        (*branch)->inflow.arrivals = (*branch)->inflow.counted;
        (*branch)->inflow.waits_for = 0;
        solve_from(s, *branch);
    }
}

static int compare_edges(const void *a, const void *b)
{
    return ORDER(((const struct trace_count *)a)->from, ((const struct trace_count *)b)->from);
}

count_list flow_solve(struct flow *flow, const struct modules *modules, const struct tally *tally,
                      const struct counters *counters, const uint64_t *values)
{
    struct solving s = {.flow = flow, .modules = modules};
    for (size_t i = 0; i < counters->direct.count; i++)
        if (values[i])
            add_counted(&s, counters->direct.items[i], values[i]);
    AUTO(map_free) struct map surplus = apply_corrections(&s, tally);
    add_ways_not_taken(&s);
    add_pairs(&s, tally, &surplus);
    map_each (start, &tally->starts)
        arrive(&s, start->key, start->value);
    add_ways_taken(&s);
    vec_each (branch, &s.branches)
        (*branch)->inflow = (struct inflow){0};
    vec_free(&s.branches);
    vec_sort(&s.edges, compare_edges);
    return s.edges;
}

void flow_free(struct flow *flow)
{
    pool_free(&flow->pool);
    map_free(&flow->next_branches);
}
