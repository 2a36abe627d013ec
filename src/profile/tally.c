#include "profile/tally.h"

void tally_index_grow(struct tally_index *index)
{
    struct tally_index old = *index;
    index->capacity = MAX(16, 2 * old.capacity);
    index->slots = mem_zeroed(index->capacity, sizeof *index->slots);
    size_t mask = index->capacity - 1;
    for (size_t i = 0; i < old.capacity; i++) {
        if (!old.slots[i].position)
            continue;
        size_t at = old.slots[i].hash & mask;
        while (index->slots[at].position)
            at = (at + 1) & mask;
        index->slots[at] = old.slots[i];
    }
    free(old.slots);
}

void tally_index_clear(struct tally_index *index)
{
    if (index->slots)
        memset(index->slots, 0, index->capacity * sizeof *index->slots);
}

void tally_index_free(struct tally_index *index)
{
    free(index->slots);
    *index = (struct tally_index){0};
}
