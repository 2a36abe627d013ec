/* The code of one address space through all its generations, linked up for replay.
 * All zero is empty. Add every block, call blocks_link once, then look them up. */
#pragma once

#include "base/branch.h"
#include "base/map.h"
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

    /* Each is the newest block at its address, or NULL. */
    const struct linked_block *at_end;
    const struct linked_block *at_target;
    /* The next version to try at this address, or NULL. */
    const struct linked_block *older;
};

struct blocks {
    VEC(struct linked_block) all;
    struct map newest; /* by start */
};

void blocks_link(struct blocks *blocks);
void blocks_free(struct blocks *blocks);

/* Given the newest block at an address, the one that a generation means by it; or NULL. */
static inline const struct linked_block *block_as_of(const struct linked_block *block,
                                                     uint32_t generation)
{
    while (block && block->generation > generation)
        block = block->older;
    return block;
}

static inline const struct linked_block *blocks_find(const struct blocks *blocks, addr_t start,
                                                     uint32_t generation)
{
    return block_as_of(map_get_pointer(&blocks->newest, start), generation);
}

static inline addr_t block_branch_address(const struct linked_block *block)
{
    return block->end - block->branch_size;
}
