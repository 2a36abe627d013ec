/* The code of one address space through all its generations, linked up for replay.
 * All zero is empty. Add every block, call blocks_link once, then look them up. */
#pragma once

#include "base/branch.h"
#include "base/vec.h"

struct catalog_module;

/* start < end always holds, so a path that only goes forward comes to an end. */
struct linked_block {
    addr_t start;
    addr_t end;
    addr_t target;
    uint32_t generation;
    uint8_t branch_size;
    uint8_t kind; /* enum branch_kind */
    const struct catalog_module *module;

    /* Each is the newest block at its address, or NULL; also if the branch cannot go there. */
    const struct linked_block *at_end;
    const struct linked_block *at_target;
    /* The next version to try at this address, or NULL. */
    const struct linked_block *older;
    const struct linked_block *much_older; /* further along those, so that a search takes log n */
    uint32_t age;                          /* how many are older */
};

/* A hash table of the numbers of blocks, at most half full. Numbers count from 1. */
struct block_index {
    uint32_t *slots;
    unsigned bits;
};

struct blocks {
    VEC(struct linked_block) all;
    struct block_index by_start;  /* the newest at each address */
    struct block_index by_branch; /* likewise */
    uint32_t *older_branches;     /* by number: the next to try for the same branch */
};

void blocks_link(struct blocks *blocks);
/* After that: the most versions that the code at any one address has. */
uint32_t blocks_most_versions(const struct blocks *blocks);

void blocks_free(struct blocks *blocks);

/* After blocks_link, for those who look blocks up by the address of their branch. */
void blocks_index_branches(struct blocks *blocks);
const struct linked_block *blocks_find_branch(const struct blocks *blocks, addr_t address,
                                              uint32_t generation);

static inline size_t block_index_home(const struct block_index *index, addr_t address)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (address * golden_ratio) >> (64 - index->bits);
}

static inline size_t block_index_next(const struct block_index *index, size_t at)
{
    return (at + 1) & (((size_t)1 << index->bits) - 1);
}

static inline const struct linked_block *blocks_numbered(const struct blocks *blocks,
                                                         uint32_t number)
{
    return number ? &blocks->all.items[number - 1] : NULL;
}

/* The address's slot, or the free one where it belongs. */
static inline uint32_t *blocks_probe_start(const struct blocks *blocks, addr_t start)
{
    const struct block_index *index = &blocks->by_start;
    for (size_t at = block_index_home(index, start);; at = block_index_next(index, at))
        if (!index->slots[at] || blocks->all.items[index->slots[at] - 1].start == start)
            return &index->slots[at];
}

static inline const struct linked_block *blocks_newest(const struct blocks *blocks, addr_t start)
{
    return blocks_numbered(blocks, *blocks_probe_start(blocks, start));
}

/* Given the newest block at an address, the one that a generation means by it; or NULL. */
static inline const struct linked_block *block_as_of(const struct linked_block *block,
                                                     uint32_t generation)
{
    while (block && block->generation > generation)
        block = block->much_older && block->much_older->generation > generation ? block->much_older
                                                                                : block->older;
    return block;
}

static inline const struct linked_block *blocks_find(const struct blocks *blocks, addr_t start,
                                                     uint32_t generation)
{
    return block_as_of(blocks_newest(blocks, start), generation);
}

static inline addr_t block_branch_address(const struct linked_block *block)
{
    return block->end - block->branch_size;
}

static inline bool block_is_indirect(const struct linked_block *block)
{
    return block->kind == BRANCH_INDIRECT_JUMP || block->kind == BRANCH_INDIRECT_CALL ||
           block->kind == BRANCH_RETURN;
}
