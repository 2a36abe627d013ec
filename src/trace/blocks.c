#include "trace/blocks.h"

static void index_open(struct block_index *index, size_t count)
{
    index->bits = 64 - (unsigned)__builtin_clzll(2 * count + 1);
    index->slots = mem_zeroed((size_t)1 << index->bits, sizeof *index->slots);
}

/* Within a generation the longest wins: it covers whatever ran through a shorter one, whereas the
 * shorter one's successor may never have been described. */
static bool supersedes(const struct linked_block *a, const struct linked_block *b)
{
    if (a->generation != b->generation)
        return a->generation > b->generation;
    return a->end != b->end ? a->end > b->end : a->kind > b->kind;
}

static uint32_t number_of(const struct blocks *blocks, const struct linked_block *block)
{
    return (uint32_t)(block - blocks->all.items) + 1;
}

/* Myers's jump pointers: two jumps of one length make one of twice that and one more. */
static void link_far(struct linked_block *block)
{
    const struct linked_block *older = block->older;
    const struct linked_block *far = older ? older->much_older : NULL;
    bool joins = far && far->much_older && older->age - far->age == far->age - far->much_older->age;
    block->age = older ? older->age + 1 : 0;
    block->much_older = joins ? far->much_older : older;
}

/* Older generations have been added already, so only the newest version can be a repeat. */
static void add_version(struct blocks *blocks, struct linked_block *block)
{
    uint32_t *slot = blocks_probe_start(blocks, block->start);
    const struct linked_block *newest = blocks_numbered(blocks, *slot);
    if (newest && !supersedes(block, newest))
        return;
    block->older = newest && newest->generation == block->generation ? newest->older : newest;
    link_far(block);
    *slot = number_of(blocks, block);
}

static int compare_generations(const void *left, const void *right)
{
    const struct linked_block *a = left;
    const struct linked_block *b = right;
    return ORDER(a->generation, b->generation);
}

static bool generations_ascend(const struct blocks *blocks)
{
    for (size_t i = 1; i < blocks->all.count; i++)
        if (blocks->all.items[i].generation < blocks->all.items[i - 1].generation)
            return false;
    return true;
}

void blocks_link(struct blocks *blocks)
{
    if (!generations_ascend(blocks))
        vec_sort(&blocks->all, compare_generations);
    index_open(&blocks->by_start, blocks->all.count);
    vec_each (block, &blocks->all)
        add_version(blocks, block);
    vec_each (block, &blocks->all) {
        if (block->kind == BRANCH_NONE || block->kind == BRANCH_CONDITIONAL)
            block->at_end = blocks_newest(blocks, block->end);
        if (block->kind != BRANCH_NONE && !block_is_indirect(block))
            block->at_target = blocks_newest(blocks, block->target);
    }
}

static uint32_t *probe_branch(const struct blocks *blocks, addr_t address)
{
    const struct block_index *index = &blocks->by_branch;
    for (size_t at = block_index_home(index, address);; at = block_index_next(index, at)) {
        const struct linked_block *block = blocks_numbered(blocks, index->slots[at]);
        if (!block || block_branch_address(block) == address)
            return &index->slots[at];
    }
}

void blocks_index_branches(struct blocks *blocks)
{
    index_open(&blocks->by_branch, blocks->all.count);
    blocks->older_branches = mem_zeroed(blocks->all.count + 1, sizeof *blocks->older_branches);
    vec_each (block, &blocks->all) {
        if (block->kind == BRANCH_NONE)
            continue;
        uint32_t *slot = probe_branch(blocks, block_branch_address(block));
        blocks->older_branches[number_of(blocks, block)] = *slot;
        *slot = number_of(blocks, block);
    }
}

const struct linked_block *blocks_find_branch(const struct blocks *blocks, addr_t address,
                                              uint32_t generation)
{
    uint32_t number = *probe_branch(blocks, address);
    while (number && blocks_numbered(blocks, number)->generation > generation)
        number = blocks->older_branches[number];
    return blocks_numbered(blocks, number);
}

uint32_t blocks_most_versions(const struct blocks *blocks)
{
    uint32_t most = 0;
    vec_each (block, &blocks->all)
        most = MAX(most, block->age + 1);
    return most;
}

void blocks_free(struct blocks *blocks)
{
    vec_free(&blocks->all);
    free(blocks->by_start.slots);
    free(blocks->by_branch.slots);
    free(blocks->older_branches);
}
