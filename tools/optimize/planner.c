/* Chooses the blocks of a plan: all that have run from its start on, short of other functions, with
 * copies of the callees that are worth it, and of the usual targets of indirect branches. */
#include "optimize.h"

enum {
    USUAL_PERCENT = 70,
    SURE_PERCENT = 99, /* a copy of a callee is dear to leave */
    DEEPEST = 5,
    MOST_INSNS = 1500, /* after which nothing more is inlined */
    TINY = 20,
    LARGEST_CALLEE = 250,
    MOST_BORROWED = 2, /* blocks that have a plan of their own */
};

/* The function at the plan's start, or one copy of a callee. */
struct scope {
    size_t caller;     /* the scope */
    perch_addr back;   /* where it returns to; 0 for the first */
    perch_addr callee; /* its start */
    double scale;      /* from counts to weights */
    unsigned depth;
    struct map nodes; /* by address, plus one */
};

struct planner {
    struct sketch sketch;
    VEC(struct scope) scopes;
    VEC(size_t) scope_of; /* each node */
    size_t insns;
    size_t borrowed;
};

static struct map callee_sizes; /* by address; 1 + the instructions that have run */

static bool is_entered_from_afar(const struct spot *spot)
{
    return spot->calls || spot->indirect_jumps;
}

/* Adds where the spot goes on in its function. False if a copy of it could not go there. */
static bool list_successors(const struct spot *spot, const struct spot *out[2])
{
    const struct way *usual = spot_usual_way(spot, SURE_PERCENT);
    if (spot->classes & PERCH_CALL) {
        out[0] = spot_at(spot->end);
    } else if (spot->classes == (PERCH_JUMP | PERCH_INDIRECT)) {
        out[0] = usual ? usual->to : NULL;
        return usual && is_on[PASS_DISPATCH];
    } else if (!(spot->classes & PERCH_RETURN)) {
        for (size_t i = 0; i < 2; i++)
            out[i] = spot->ways[i].count ? spot->ways[i].to : NULL;
    }
    return spot->classes;
}

/* More than LARGEST_CALLEE if it is not to be inlined. */
static size_t measure_callee(const struct spot *entry)
{
    const struct spot *body[LARGEST_CALLEE + 2] = {entry};
    size_t count = 1;
    size_t insns = 0;
    for (size_t i = 0; i < count && count <= LARGEST_CALLEE; i++) {
        const struct spot *next[2] = {0};
        insns += body[i]->length;
        if (insns > LARGEST_CALLEE || !list_successors(body[i], next))
            return LARGEST_CALLEE + 1;
        for (size_t way = 0; way < 2; way++) {
            size_t known = 0;
            while (known < count && body[known] != next[way])
                known++;
            if (next[way] && known == count)
                body[count++] = next[way];
        }
    }
    return MAX(insns, count);
}

/* A call saves about as much as running ten instructions costs, and a copy takes room in caches. */
static bool is_worth_inlining(const struct planner *p, size_t scope, const struct spot *callee,
                              double weight)
{
    if (!map_get(&callee_sizes, callee->start))
        map_set(&callee_sizes, callee->start, 1 + measure_callee(callee));
    size_t size = map_get(&callee_sizes, callee->start) - 1;
    if (!is_on[PASS_INLINING] || size > LARGEST_CALLEE || p->insns + size > MOST_INSNS ||
        p->scopes.items[scope].depth == DEEPEST || (size > TINY && callee->count < 8))
        return false;
    for (size_t outer = scope; outer; outer = p->scopes.items[outer].caller)
        if (p->scopes.items[outer].callee == callee->start)
            return false;
    return size <= TINY || weight >= 0.8 * (double)callee->calls ||
           weight / (double)profile.total >= (double)size / 2e5;
}

/* Returns its number plus one, or 0. */
static size_t node_for(struct planner *p, size_t scope, const struct spot *spot, bool is_copy)
{
    struct scope *own = &p->scopes.items[scope];
    size_t known = map_get(&own->nodes, spot->start);
    if (known)
        return known;
    double weight = (double)spot->count * own->scale;
    struct perch_block *block = perch_plan_add(p->sketch.plan, spot->start,
                                               (uint32_t)MIN(weight, (double)UINT32_MAX), is_copy);
    if (!block)
        return 0;
    p->insns += spot->length;
    vec_push(&p->sketch.nodes, (struct node){block, spot, weight});
    vec_push(&p->scope_of, scope);
    map_set(&own->nodes, spot->start, p->sketch.nodes.count);
    return p->sketch.nodes.count;
}

static bool connect(struct planner *p, size_t from, size_t to_plus_one, double weight)
{
    const struct node *nodes = p->sketch.nodes.items;
    if (!to_plus_one || !perch_plan_follow(nodes[from].block, nodes[to_plus_one - 1].block))
        return false;
    vec_push(&p->sketch.edges, (struct edge){from, to_plus_one - 1, weight});
    return true;
}

/* A copy of a callee takes all that it reaches. The function itself leaves others their code. */
static bool go_on(struct planner *p, size_t from, size_t scope, const struct spot *to,
                  double weight)
{
    if (!to)
        return false;
    bool is_new = !map_get(&p->scopes.items[scope].nodes, to->start);
    bool is_others =
        !scope && is_new &&
        (is_entered_from_afar(to) || perch_plan_has_code_for(p->sketch.plan, to->start));
    if (is_others && (p->borrowed == MOST_BORROWED || to->length > TINY ||
                      weight < p->sketch.nodes.items[0].weight / 2))
        return false;
    p->borrowed += is_others;
    return connect(p, from, node_for(p, scope, to, scope || is_others), weight);
}

static void expand_call(struct planner *p, size_t from)
{
    struct node node = p->sketch.nodes.items[from];
    size_t scope = p->scope_of.items[from];
    const struct way *way = spot_usual_way(node.spot, USUAL_PERCENT);
    if (way && node.spot->classes & PERCH_INDIRECT) {
        way = is_on[PASS_DISPATCH] && perch_plan_expect(node.block, way->to->start) ? way : NULL;
        deeds[PASS_DISPATCH] += way != NULL;
    }
    if (way && is_worth_inlining(p, scope, way->to, node.weight)) {
        vec_push(&p->scopes, (struct scope){scope, node.spot->end, way->to->start,
                                            node.weight / (double)way->to->count,
                                            .depth = p->scopes.items[scope].depth + 1});
        if (go_on(p, from, p->scopes.count - 1, way->to, node.weight)) {
            deeds[PASS_INLINING]++;
            return;
        }
    }
    go_on(p, from, scope, spot_at(node.spot->end), 2 * node.weight);
}

static void expand(struct planner *p, size_t from)
{
    struct node node = p->sketch.nodes.items[from];
    const struct spot *spot = node.spot;
    size_t scope = p->scope_of.items[from];
    struct scope own = p->scopes.items[scope];
    if (spot->classes & PERCH_CALL) {
        expand_call(p, from);
    } else if (spot->classes & PERCH_RETURN) {
        if (own.back)
            go_on(p, from, own.caller, spot_at(own.back), node.weight);
    } else if (spot->classes & PERCH_INDIRECT) {
        const struct way *way = spot_usual_way(spot, USUAL_PERCENT);
        if (!way || !is_on[PASS_DISPATCH] || !perch_plan_expect(node.block, way->to->start))
            return;
        deeds[PASS_DISPATCH]++;
        go_on(p, from, scope, way->to, (double)way->count * own.scale);
    } else {
        for (const struct way *way = spot->ways; way < spot->ways + COUNT_OF(spot->ways); way++)
            if (way->count)
                go_on(p, from, scope, way->to, (double)way->count * own.scale);
    }
}

static void finish(const struct node *node)
{
    for (size_t i = 0; i < perch_block_length(node->block); i++) {
        beacons_add(perch_block_insn(node->block, i));
        prefetch_add(perch_block_insn(node->block, i));
    }
    peephole_improve(node->block);
}

void planner_plan(struct perch_plan *plan, perch_addr start)
{
    const struct spot *first = spot_at(start);
    if (!first || !first->is_planned)
        return;
    struct planner p = {.sketch.plan = plan};
    vec_push(&p.scopes, (struct scope){.scale = 1});
    node_for(&p, 0, first, false);
    for (size_t i = 0; i < p.sketch.nodes.count; i++)
        expand(&p, i);
    layout_place(&p.sketch);
    vec_each (node, &p.sketch.nodes)
        finish(node);
    vec_each (scope, &p.scopes)
        map_free(&scope->nodes);
    vec_free(&p.scopes);
    vec_free(&p.scope_of);
    vec_free(&p.sketch.nodes);
    vec_free(&p.sketch.edges);
}

static int compare_counts(const void *a, const void *b)
{
    const struct spot *first = *(const struct spot *const *)a;
    const struct spot *second = *(const struct spot *const *)b;
    return (is_on[PASS_LAYOUT] ? ORDER(second->count, first->count) : 0)
               ?: ORDER(first->start, second->start);
}

void planner_plan_anew(void)
{
    VEC(const struct spot *) starts = {0};
    VEC(perch_addr) blocks = {0};
    map_clear(&callee_sizes);
    profile.strangeness = 0;
    memset(deeds, 0, sizeof deeds);
    vec_each (spot, &profile.spots) {
        (*spot)->is_planned = (*spot)->count;
        if ((*spot)->count)
            vec_push(&blocks, (*spot)->start);
        if (is_entered_from_afar(*spot))
            vec_push(&starts, *spot);
    }
    vec_sort(&starts, compare_counts);
    perch_plan_anew(blocks.items, blocks.count);
    vec_free(&blocks);
    vec_each (item, &starts) {
        const struct spot *spot = *item;
        if (spot->calls > spot->indirect_jumps)
            perch_plan_ahead(spot->start, PERCH_CALL | (spot->indirect_calls ? PERCH_INDIRECT : 0));
        if (spot->indirect_jumps)
            perch_plan_ahead(spot->start, PERCH_JUMP | PERCH_INDIRECT);
    }
    vec_free(&starts);
}
