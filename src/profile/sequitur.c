#include "profile/sequitur.h"

/* A rule is a ring of nodes through its head. That of the whole sequence is the first. */
enum kind {
    TERMINAL,
    USE,
    HEAD,
    FREED,
    KINDS
};

enum {
    START = 1 /* no node is 0 */
};

static struct grammar_node *at(const struct grammar *g, uint32_t node)
{
    return &g->nodes.items[node];
}

static enum kind kind_of(const struct grammar *g, uint32_t node)
{
    return at(g, node)->value % KINDS;
}

static uint32_t meaning_of(const struct grammar *g, uint32_t node)
{
    return at(g, node)->value / KINDS;
}

static uint32_t make(struct grammar *g, uint32_t value)
{
    if (!g->spare.count) {
        vec_push(&g->spare, (uint32_t)g->nodes.count);
        vec_push(&g->nodes, (struct grammar_node){0});
    }
    uint32_t node = g->spare.items[--g->spare.count];
    *at(g, node) = (struct grammar_node){node, node, value, 0};
    if (kind_of(g, node) == USE)
        at(g, meaning_of(g, node))->uses++;
    return node;
}

static void release(struct grammar *g, uint32_t node)
{
    if (kind_of(g, node) == USE)
        at(g, meaning_of(g, node))->uses--;
    at(g, node)->value = FREED;
    vec_push(&g->freed, node);
}

static void join(struct grammar *g, uint32_t left, uint32_t right)
{
    at(g, left)->after = right;
    at(g, right)->before = left;
}

static uint32_t insert_after(struct grammar *g, uint32_t left, uint32_t value)
{
    uint32_t node = make(g, value);
    join(g, node, at(g, left)->after);
    join(g, left, node);
    return node;
}

static bool starts_pair(const struct grammar *g, uint32_t node)
{
    return kind_of(g, node) < HEAD && kind_of(g, at(g, node)->after) < HEAD;
}

static uint64_t pair_at(const struct grammar *g, uint32_t node)
{
    return (uint64_t)at(g, node)->value << 32 | at(g, at(g, node)->after)->value;
}

static void forget(struct grammar *g, uint32_t node)
{
    if (starts_pair(g, node) && map_get(&g->pairs, pair_at(g, node)) == node)
        map_remove(&g->pairs, pair_at(g, node));
}

/* Returns where else the pair stands, or 0. */
static uint32_t remember(struct grammar *g, uint32_t node)
{
    if (!starts_pair(g, node))
        return 0;
    uint32_t other = (uint32_t)map_get(&g->pairs, pair_at(g, node));
    if (!other)
        map_set(&g->pairs, pair_at(g, node), node);
    bool overlaps = other == node || other == at(g, node)->before || other == at(g, node)->after;
    return overlaps ? 0 : other;
}

/* Returns the use of the rule that has taken the pair's place. */
static uint32_t replace(struct grammar *g, uint32_t first, uint32_t rule)
{
    uint32_t left = at(g, first)->before;
    uint32_t second = at(g, first)->after;
    forget(g, left);
    forget(g, first);
    forget(g, second);
    join(g, left, at(g, second)->after);
    release(g, first);
    release(g, second);
    return insert_after(g, left, rule * KINDS + USE);
}

static void dissolve_if_single(struct grammar *g, uint32_t use)
{
    uint32_t rule = meaning_of(g, use);
    if (kind_of(g, use) != USE || at(g, rule)->uses != 1)
        return;
    uint32_t left = at(g, use)->before;
    uint32_t last = at(g, rule)->before;
    forget(g, left);
    forget(g, use);
    join(g, last, at(g, use)->after);
    join(g, left, at(g, rule)->after);
    release(g, use);
    release(g, rule);
    remember(g, left);
    remember(g, last);
}

static uint32_t rule_for(struct grammar *g, uint32_t pair)
{
    uint32_t left = at(g, pair)->before;
    uint32_t second = at(g, pair)->after;
    if (kind_of(g, left) == HEAD && left != START && at(g, second)->after == left)
        return left;
    uint32_t rule = make(g, HEAD);
    uint32_t first = insert_after(g, rule, at(g, pair)->value);
    insert_after(g, first, at(g, second)->value);
    uint32_t use = replace(g, pair, rule);
    remember(g, first);
    remember(g, at(g, use)->before);
    remember(g, use);
    return rule;
}

/* Only the pair at the end of the sequence can be new, and a rule for it makes one more there. */
void grammar_add(struct grammar *g, uint32_t symbol)
{
    while (g->nodes.count <= START)
        make(g, HEAD);
    uint32_t last = insert_after(g, at(g, START)->before, symbol * KINDS + TERMINAL);
    for (uint32_t other; (other = remember(g, at(g, last)->before));) {
        uint32_t rule = rule_for(g, other);
        last = replace(g, at(g, last)->before, rule);
        dissolve_if_single(g, at(g, rule)->after);
        dissolve_if_single(g, at(g, rule)->before);
    }
    while (g->freed.count)
        vec_push(&g->spare, g->freed.items[--g->freed.count]);
}

void grammar_free(struct grammar *g)
{
    vec_free(&g->nodes);
    vec_free(&g->spare);
    vec_free(&g->freed);
    map_free(&g->pairs);
}

#define each_node(node, g, rule) \
    for (uint32_t node = at(g, rule)->after; (node) != (rule); (node) = at(g, node)->after)

struct measure {
    uint32_t length;
    uint32_t count;     /* in the sequence */
    uint32_t commoner;  /* how much of its length is in parts that are */
    uint32_t unclaimed; /* of that count, how much is in no repeat */
};

/* Visits the terminals of a rule, or with `measures` only the rules in it, each once and after its
 * parts, and gives those their lengths. */
static void walk(const struct grammar *g, uint32_t rule, struct measure *measures, symbol_list *out)
{
    symbol_list path = {0};
    for (uint32_t node = at(g, rule)->after;;) {
        uint32_t meaning = meaning_of(g, node);
        if (kind_of(g, node) == USE && !(measures && measures[meaning].length)) {
            vec_push(&path, node);
            node = at(g, meaning)->after;
            continue;
        }
        if (kind_of(g, node) == TERMINAL && !measures)
            vec_push(out, meaning);
        if (kind_of(g, node) == HEAD && measures) {
            each_node (part, g, node)
                measures[node].length +=
                    kind_of(g, part) == USE ? measures[meaning_of(g, part)].length : 1;
            vec_push(out, node);
        }
        if (kind_of(g, node) == HEAD && !path.count)
            break;
        node = at(g, kind_of(g, node) == HEAD ? path.items[--path.count] : node)->after;
    }
    vec_free(&path);
}

static void measure_rules(const struct grammar *g, const symbol_list *rules, size_t shortest,
                          struct measure *measures)
{
    measures[START].count = measures[START].unclaimed = 1;
    for (size_t i = rules->count; i--;)
        each_node (part, g, rules->items[i])
            if (kind_of(g, part) == USE)
                measures[meaning_of(g, part)].count += measures[rules->items[i]].count;
    vec_each (rule, rules) {
        each_node (node, g, *rule) {
            const struct measure *part =
                &measures[kind_of(g, node) == USE ? meaning_of(g, node) : 0];
            bool is_commoner =
                part->length >= shortest && 2 * part->count >= 3 * measures[*rule].count;
            measures[*rule].commoner += is_commoner ? part->length : part->commoner;
        }
    }
}

void grammar_find_repeats(const struct grammar *g, size_t shortest,
                          void (*visit)(void *context, const symbol_list *symbols, uint64_t count),
                          void *context)
{
    if (!g->nodes.count)
        return;
    AUTO(mem_drop) struct measure *measures = mem_zeroed(g->nodes.count, sizeof *measures);
    symbol_list rules = {0};
    symbol_list symbols = {0};
    walk(g, START, measures, &rules);
    measure_rules(g, &rules, shortest, measures);
    for (size_t i = rules.count; i--;) {
        uint32_t rule = rules.items[i];
        const struct measure *own = &measures[rule];
        if (own->length >= shortest && own->unclaimed > 1 && own->commoner < own->length / 2) {
            symbols.count = 0;
            walk(g, rule, NULL, &symbols);
            visit(context, &symbols, own->unclaimed);
            continue;
        }
        each_node (part, g, rule)
            if (kind_of(g, part) == USE)
                measures[meaning_of(g, part)].unclaimed += own->unclaimed;
    }
    vec_free(&rules);
    vec_free(&symbols);
}
