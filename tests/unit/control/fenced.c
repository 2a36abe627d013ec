#include "fenced.h"

#include <sys/mman.h>

/* The board is the fence before the first slot, and a spare slot the one after the last. */
#define DATA_SIZE (BOARD_SIZE + (size_t)(FENCED_SLOTS + 1) * SLOT_SIZE)

struct slots *fenced_slots_new(void)
{
    struct slots *slots = NEW(struct slots);
    slots->cache = NEW(struct cache);
    slots->cache->geometry = (struct runtime_geometry){
        .data = UINT64_C(0x7e0000000000),
        .code = UINT64_C(0x7f0000000000),
        .slot_count = FENCED_SLOTS,
        .slot_size = SLOT_SIZE,
    };
    slots->cache->config = NEW(struct runtime_config);
    slots->size = DATA_SIZE;
    slots->data = mmap(NULL, DATA_SIZE, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(slots->data, MAP_FAILED);
    return slots;
}

void fenced_slots_drop(struct slots **all)
{
    free((*all)->cache->config);
    free((*all)->cache);
    slots_free(*all);
}

static void allow(const struct slot_handle *slot, struct range offsets)
{
    assert_int_equal(
        mprotect(slot_bytes(slot, offsets.start), range_size(offsets), PROT_READ | PROT_WRITE), 0);
}

void fence_in(const struct slots *all, const struct slot_handle *slot, struct range offsets)
{
    assert_int_equal(mprotect(all->data, DATA_SIZE, PROT_NONE), 0);
    allow(slot, (struct range){0, sizeof(struct slot)});
    allow(slot, offsets);
}

bool is_zero(const uint8_t *memory, size_t size)
{
    return !size || (!memory[0] && !memcmp(memory, memory + 1, size - 1));
}
