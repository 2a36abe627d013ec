#include "export/flame.h"

#include "export/portions.h"

static uint64_t node_for(struct flame *flame, struct flame_key key)
{
    const struct flame_node *node = tally_get(&flame->nodes, &key);
    return (uint64_t)(node - flame->nodes.items);
}

static uint64_t descend(struct flame *flame, uint64_t node, const struct binary *binary,
                        const struct inlined *inlined)
{
    if (!inlined)
        return node;
    uint64_t parent = descend(flame, node, binary, inlined->caller);
    return node_for(flame, (struct flame_key){parent, {binary, 0}, inlined->symbol});
}

struct flame flame_build(const struct tree *tree, struct debuginfo *debuginfo)
{
    struct flame flame = {0};
    AUTO(mem_drop) uint64_t *numbers = mem_zeroed(tree->nodes.count, sizeof *numbers);
    node_for(&flame, (struct flame_key){0});
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct tree_key *key = &tree->nodes.items[i].key;
        if (!tree->nodes.items[i].total)
            continue;
        uint64_t parent = numbers[key->parent];
        if (key->site.binary)
            parent = descend(&flame, parent, key->site.binary,
                             debuginfo_inlined_at(debuginfo, key->site));
        numbers[i] = node_for(&flame, (struct flame_key){parent, key->function, NULL});
    }

    AUTO(portioner_drop) struct portioner portioner = {.debuginfo = debuginfo};
    vec_each (work, &tree->work) {
        const struct portioned *code = portions_of(&portioner, work);
        vec_each (portion, &code->portions) {
            uint64_t node =
                descend(&flame, numbers[work->key.node], portion->start.binary, portion->inlined);
            flame.nodes.items[node].self += portion->instructions * work->count;
        }
    }
    for (size_t i = flame.nodes.count; i--;) {
        struct flame_node *node = &flame.nodes.items[i];
        node->total += node->self;
        if (i)
            flame.nodes.items[node->key.parent].total += node->total;
    }
    return flame;
}

void flame_drop(struct flame *flame)
{
    tally_free(&flame->nodes);
}

char *flame_name(const struct flame_node *node)
{
    if (node->key.inlined)
        return function_name((struct function){.symbol = node->key.inlined}, NAME_BRIEF);
    return function_name(function_at(node->key.function), NAME_BRIEF);
}
