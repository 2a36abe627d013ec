/* Puts a plan's blocks in order, as Pettis and Hansen do: the heaviest edges join them into traces
 * that fall through, and the hottest traces come first. */
#include "optimize.h"

#define NONE SIZE_MAX

struct link {
    size_t next;
    size_t other_end; /* of its trace, if it is at one */
    bool has_previous;
    double heat; /* of its trace, if it is the first */
    const struct node *node;
};

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left;
    const struct edge *b = right;
    return ORDER(b->weight, a->weight) ?: ORDER(a->from, b->from) ?: ORDER(a->to, b->to);
}

static int compare_heat(const void *left, const void *right)
{
    const struct link *a = *(const struct link *const *)left;
    const struct link *b = *(const struct link *const *)right;
    return ORDER(b->heat, a->heat) ?: ORDER(a, b);
}

/* Without this pass, a block is followed by the one that follows it natively, or by its callee. */
static bool may_join(const struct sketch *sketch, const struct edge *edge)
{
    const struct spot *from = sketch->nodes.items[edge->from].spot;
    return is_on[PASS_LAYOUT] || sketch->nodes.items[edge->to].spot->start == from->end ||
           from->classes & (PERCH_CALL | PERCH_INDIRECT);
}

static void join(struct sketch *sketch, struct link *links)
{
    vec_sort(&sketch->edges, compare_edges);
    vec_each (edge, &sketch->edges) {
        struct link *from = &links[edge->from];
        struct link *to = &links[edge->to];
        size_t first = from->other_end;
        size_t last = to->other_end;
        if (from->next != NONE || to->has_previous || !edge->to || first == edge->to ||
            !may_join(sketch, edge))
            continue;
        from->next = edge->to;
        to->has_previous = true;
        links[first].other_end = last;
        links[last].other_end = first;
        links[first].heat = MAX(links[first].heat, to->heat);
        deeds[PASS_LAYOUT] += is_on[PASS_LAYOUT] && to->node->spot->start != from->node->spot->end;
    }
}

void layout_place(struct sketch *sketch)
{
    size_t count = sketch->nodes.count;
    AUTO(mem_drop) struct link *links = mem_zeroed(count + 1, sizeof *links);
    VEC(const struct link *) traces = {0};
    for (size_t i = 0; i < count; i++) {
        const struct node *node = &sketch->nodes.items[i];
        double heat = is_on[PASS_LAYOUT] ? node->weight : -(double)node->spot->start;
        links[i] = (struct link){NONE, i, false, i ? heat : __builtin_inf(), node};
    }
    join(sketch, links);
    for (size_t i = 0; i < count; i++)
        if (!links[i].has_previous)
            vec_push(&traces, &links[i]);
    vec_sort(&traces, compare_heat);
    vec_each (trace, &traces)
        for (size_t i = (size_t)(*trace - links); i != NONE; i = links[i].next)
            perch_plan_place(sketch->plan, links[i].node->block);
    vec_free(&traces);
}
