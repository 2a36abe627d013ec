#include "trace/blocks.h"

/* By address, newest first. Within a generation the longest comes first: it covers whatever
 * ran through a shorter one, whereas the shorter one's successor may never have been described. */
static int compare_blocks(const void *left, const void *right)
{
    const struct linked_block *a = left;
    const struct linked_block *b = right;
    if (a->start != b->start)
        return ORDER(a->start, b->start);
    if (a->generation != b->generation)
        return ORDER(b->generation, a->generation);
    if (a->end != b->end)
        return ORDER(b->end, a->end);
    return ORDER(b->kind, a->kind);
}

static void remove_repeats(struct blocks *blocks)
{
    struct linked_block *all = blocks->all.items;
    size_t kept = 0;
    for (size_t i = 0; i < blocks->all.count; i++)
        if (!kept || all[i].start != all[kept - 1].start ||
            all[i].generation != all[kept - 1].generation)
            all[kept++] = all[i];
    blocks->all.count = kept;
}

void blocks_link(struct blocks *blocks)
{
    vec_sort(&blocks->all, compare_blocks);
    remove_repeats(blocks);

    struct linked_block *previous = NULL;
    vec_each (block, &blocks->all) {
        if (previous && previous->start == block->start)
            previous->older = block;
        else
            map_set_pointer(&blocks->newest, block->start, block);
        previous = block;
    }
    vec_each (block, &blocks->all) {
        block->at_end = map_get_pointer(&blocks->newest, block->end);
        block->at_target = map_get_pointer(&blocks->newest, block->target);
    }
}

void blocks_free(struct blocks *blocks)
{
    vec_free(&blocks->all);
    map_free(&blocks->newest);
}
