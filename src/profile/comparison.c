#include "profile/comparison.h"

#include "profile/merger.h"

#include <math.h>

struct compared_edge {
    struct compared_edge_key {
        const char *from_identity;
        addr_t from;
        const char *to_identity;
        addr_t to;
        uint64_t transfer;
    } key;
    double shares[SIDES];
};

struct comparer {
    struct comparison result;
    TALLY(struct compared_edge) edges;
    const char **identities[SIDES]; /* by the binary's index */
};

static void add_function(struct comparison *result, size_t side, const struct edge *edge,
                         double share)
{
    struct function function = function_at(edge->key.from);
    AUTO(mem_drop) char *stand_in = function.symbol ? NULL : function_name(function, NAME_BRIEF);
    struct compared_key key = {function.start.binary->name,
                               function.symbol ? function.symbol : stand_in};
    key = (struct compared_key){texts_keep(&result->texts, key.module),
                                texts_keep(&result->texts, key.name)};
    struct compared_function *compared = tally_get(&result->functions, &key);
    compared->function = function;
    compared->branches[side] += edge->count;
    compared->shares[side] += share;
}

static void add_side(struct comparer *c, size_t side, const struct compared *compared)
{
    const struct catalog *catalog = &compared->trace->catalog;
    const char **identities = c->identities[side] =
        mem_zeroed(catalog->binaries.count + 1, sizeof *identities);
    vec_each (binary, &catalog->binaries) {
        AUTO(mem_drop) char *identity = binary_identity(*binary, trace_origin(compared->trace));
        identities[(*binary)->index] = texts_keep(&c->result.texts, identity);
    }
    vec_each (edge, &compared->profile->edges) {
        const struct edge_key *ends = &edge->key;
        if (!location_is_wanted(ends->from))
            continue;
        const char *to = identities[ends->to.binary->index];
        struct compared_edge_key key = {identities[ends->from.binary->index], ends->from.address,
                                        to, to ? ends->to.address : 0, ends->transfer};
        double share = (double)edge->count / (double)compared->profile->branches;
        tally_get(&c->edges, &key)->shares[side] += share;
        add_function(&c->result, side, edge, share);
    }
}

static void find_rebuilt(struct comparer *c, const struct compared sides[SIDES])
{
    vec_each (one, &sides[0].trace->catalog.binaries) {
        bool has_namesake = false;
        bool has_twin = false;
        vec_each (other, &sides[1].trace->catalog.binaries) {
            has_namesake |= !strcmp((*one)->name, (*other)->name);
            has_twin |= c->identities[0][(*one)->index] == c->identities[1][(*other)->index];
        }
        if (has_namesake && !has_twin && sides[0].profile->by_binary[(*one)->index])
            vec_push(&c->result.rebuilt, (*one)->name);
    }
}

static int compare_changes(const void *left, const void *right)
{
    const struct compared_function *a = left;
    const struct compared_function *b = right;
    int order = ORDER(fabs(b->shares[1] - b->shares[0]), fabs(a->shares[1] - a->shares[0]));
    if (!order)
        order = ORDER(b->branches[1], a->branches[1]);
    return order ? order : strcmp(a->key.name, b->key.name);
}

struct comparison profiles_compare(const struct compared sides[SIDES])
{
    struct comparer c = {0};
    for (size_t side = 0; side < SIDES; side++)
        add_side(&c, side, &sides[side]);
    find_rebuilt(&c, sides);
    vec_each (edge, &c.edges)
        c.result.overlap += fmin(edge->shares[0], edge->shares[1]);
    vec_each (function, &c.result.functions)
        c.result.function_overlap += fmin(function->shares[0], function->shares[1]);
    tally_seal(&c.result.functions);
    vec_sort(&c.result.functions, compare_changes);
    tally_free(&c.edges);
    for (size_t side = 0; side < SIDES; side++)
        free(c.identities[side]);
    return c.result;
}

void comparison_drop(struct comparison *comparison)
{
    tally_free(&comparison->functions);
    vec_free(&comparison->rebuilt);
    texts_free(&comparison->texts);
}
