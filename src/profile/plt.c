#include "profile/plt.h"

enum {
    MAX_ENTRY_SIZE = 32
};

static bool is_in_stub(struct location location)
{
    return function_is_plt_stub(function_at(location));
}

/* The jump that ends an entry of a PLT, if the location looks like the start of one. */
static const struct edge *jump_of_entry(const struct profile *profile, struct location start)
{
    size_t first = profile_first_edge(profile, start);
    if (first == profile->edges.count)
        return NULL;
    const struct edge *edge = &profile->edges.items[first];
    bool is_near = edge->key.from.binary == start.binary &&
                   edge->key.from.address - start.address < MAX_ENTRY_SIZE;
    bool leaves_module =
        edge->key.transfer == TRANSFER_INDIRECT_JUMP && edge->key.to.binary != start.binary;
    return is_near && (edge->key.transfer == TRANSFER_JUMP || leaves_module) ? edge : NULL;
}

static void note_binding(struct plt *plt, struct location location)
{
    tally_get(&plt->entries, &location)->binds = true;
}

static void note_destination(struct plt *plt, const struct edge *edge)
{
    struct location stub = function_at(edge->key.from).start;
    struct plt_entry *entry = tally_get(&plt->entries, &stub);
    if (entry->destination.binary && location_compare(entry->destination, edge->key.to) != 0)
        entry->ambiguous = true;
    entry->destination = edge->key.to;
}

/* An unbound stub jumps to its own second half, or to an unnamed entry in a second table.
 * Either jumps on directly to the table's head, which enters the dynamic linker. On AArch64 the
 * stub goes to the head at once. */
static void note_exit(struct plt *plt, const struct profile *profile, const struct edge *edge)
{
    struct location to = edge->key.to;
    if (edge->key.transfer == TRANSFER_JUMP) {
        note_binding(plt, to);
        return;
    }
    bool is_local = to.binary == edge->key.from.binary;
    if (is_local && is_in_stub(to))
        return;
    const struct edge *onward =
        is_local && !function_at(to).symbol ? jump_of_entry(profile, to) : NULL;
    if (onward) {
        note_binding(plt, to);
        if (onward->key.transfer == TRANSFER_JUMP)
            note_binding(plt, onward->key.to);
    } else {
        note_destination(plt, edge);
    }
}

struct plt plt_survey(const struct profile *profile)
{
    struct plt plt = {0};
    vec_each (edge, &profile->edges) {
        bool is_jump =
            edge->key.transfer == TRANSFER_JUMP || edge->key.transfer == TRANSFER_INDIRECT_JUMP;
        if (is_jump && is_in_stub(edge->key.from))
            note_exit(&plt, profile, edge);
    }
    return plt;
}

void plt_drop(struct plt *plt)
{
    tally_free(&plt->entries);
}

bool plt_holds(struct plt *plt, struct location location)
{
    return is_in_stub(location) || tally_get(&plt->entries, &location)->binds;
}

struct function plt_callee(struct plt *plt, struct location location)
{
    struct function function = function_at(location);
    if (!function_is_plt_stub(function))
        return function;
    const struct plt_entry *stub = tally_get(&plt->entries, &function.start);
    return stub->destination.binary && !stub->ambiguous ? function_at(stub->destination) : function;
}
