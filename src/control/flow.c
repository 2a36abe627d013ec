#include "control/flow.h"

struct flow_branch {
    addr_t pc;
    addr_t target;
    uint64_t ran; /* these two modulo 2^64, and 0 unless it is queued */
    uint64_t not_taken;
    uint8_t size;
    uint8_t kind;
    bool is_queued;
};

struct solving {
    struct flow *flow;
    const struct modules *modules;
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
    return branch && (branch->kind == BRANCH_CONDITIONAL || branch->kind == BRANCH_JUMP ||
                      branch->kind == BRANCH_CALL);
}

static bool goes_forward(const struct flow_branch *branch)
{
    return is_direct(branch) && !branch_goes_backward(branch->pc, branch->target);
}

static void enqueue(struct flow *flow, struct flow_branch *branch)
{
    if (branch->is_queued)
        return;
    branch->is_queued = true;
    vec_push(&flow->queue, branch);
    struct flow_branch **heap = flow->queue.items;
    size_t hole = flow->queue.count - 1;
    for (; hole && heap[(hole - 1) / 2]->pc > branch->pc; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = branch;
}

static struct flow_branch *dequeue(struct flow *flow)
{
    struct flow_branch **heap = flow->queue.items;
    struct flow_branch *first = heap[0];
    struct flow_branch *last = heap[--flow->queue.count];
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < flow->queue.count; hole = child) {
        child += child + 1 < flow->queue.count && heap[child + 1]->pc < heap[child]->pc;
        if (last->pc <= heap[child]->pc)
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = last;
    return first;
}

static void arrive(const struct solving *s, addr_t pc, uint64_t count)
{
    struct flow_branch *branch = next_branch(s, pc);
    if (!goes_forward(branch))
        return;
    branch->ran += count;
    enqueue(s->flow, branch);
}

/* A count below zero comes of a loss, or of a target that wrote to its slot. */
static void add_edge(struct solving *s, const struct flow_branch *branch, addr_t to, uint64_t count,
                     bool is_taken)
{
    if ((int64_t)count <= 0)
        return;
    vec_push(&s->edges, (struct trace_count){branch->pc, to, count, branch->kind, is_taken});
    arrive(s, to, count);
}

static void add_counted(const struct solving *s, struct counter counter, uint64_t count)
{
    struct flow_branch *branch = next_branch(s, counter.branch);
    if (!is_direct(branch))
        return;
    *(counter.is_not_taken ? &branch->not_taken : &branch->ran) += count;
    enqueue(s->flow, branch);
}

/* Returns what to take off the pairs, by their keys. */
static struct map apply_corrections(const struct solving *s, const struct tally *tally)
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
            add_edge(s, branch, pair->target, count, true);
    }
}

static void add_ways(struct solving *s, struct flow_branch *branch)
{
    struct flow_branch counted = *branch;
    branch->ran = branch->not_taken = branch->is_queued = 0;
    add_edge(s, &counted, counted.target, counted.ran - counted.not_taken, true);
    add_edge(s, &counted, counted.pc + counted.size, counted.not_taken, false);
}

/* Their edges must be known before any forward branch that they lead to is taken up. */
static void add_backward_branches(struct solving *s)
{
    __typeof__(s->flow->queue) counted = s->flow->queue;
    s->flow->queue = (__typeof__(counted)){0};
    vec_each (branch, &counted) {
        (*branch)->is_queued = false;
        if (goes_forward(*branch))
            enqueue(s->flow, *branch);
        else
            add_ways(s, *branch);
    }
    vec_free(&counted);
}

static int compare_edges(const void *a, const void *b)
{
    return ORDER(((const struct trace_count *)a)->from, ((const struct trace_count *)b)->from);
}

count_list flow_solve(struct flow *flow, const struct modules *modules, const struct tally *tally,
                      const struct counters *counters, const uint64_t *values)
{
    struct solving s = {flow, modules, {0}};
    for (size_t i = 0; i < counters->direct.count; i++)
        if (values[i])
            add_counted(&s, counters->direct.items[i], values[i]);
    AUTO(map_free) struct map surplus = apply_corrections(&s, tally);
    add_backward_branches(&s);
    add_pairs(&s, tally, &surplus);
    map_each (start, &tally->starts)
        arrive(&s, start->key, start->value);
    while (flow->queue.count)
        add_ways(&s, dequeue(flow));
    vec_sort(&s.edges, compare_edges);
    return s.edges;
}

void flow_free(struct flow *flow)
{
    pool_free(&flow->pool);
    map_free(&flow->next_branches);
    vec_free(&flow->queue);
}
