#include "profile/tally.h"

#include <string.h>
#include <xxhash.h>

static void *item_at(struct tally_view tally, size_t position)
{
    return (char *)tally.items + position * tally.item_size;
}

/* The key's slot, or the free one where it belongs. */
static uint32_t *probe(struct tally_view tally, const void *key)
{
    size_t mask = tally.index->capacity - 1;
    for (size_t at = XXH3_64bits(key, tally.key_size);; at++) {
        uint32_t *slot = &tally.index->slots[at & mask];
        if (!*slot || memcmp(item_at(tally, *slot - 1), key, tally.key_size) == 0)
            return slot;
    }
}

static void grow(struct tally_view tally)
{
    struct tally_index *index = tally.index;
    free(index->slots);
    index->capacity = MAX(16, 2 * index->capacity);
    index->slots = mem_zeroed(index->capacity, sizeof *index->slots);
    for (uint32_t i = 0; i < *tally.count; i++)
        *probe(tally, item_at(tally, i)) = i + 1;
}

size_t tally_position(struct tally_view tally, const void *key)
{
    if (2 * *tally.count >= tally.index->capacity)
        grow(tally);
    uint32_t *slot = probe(tally, key);
    if (!*slot) {
        void *item = item_at(tally, (*tally.count)++);
        memset(item, 0, tally.item_size);
        memcpy(item, key, tally.key_size);
        *slot = (uint32_t)*tally.count;
    }
    return *slot - 1;
}

void tally_index_free(struct tally_index *index)
{
    free(index->slots);
    *index = (struct tally_index){0};
}
