#include "fenced.h"

#include <sys/mman.h>

/* The board is the fence before the first slot, and a spare slot the one after the last. */
#define DATA_SIZE geometry_slot_offset(FENCED_SLOTS + 1)

struct cache *fenced_cache_new(void)
{
    struct cache *cache = NEW(struct cache);
    cache->geometry = (struct runtime_geometry){
        .data = UINT64_C(0x7e0000000000),
        .code = UINT64_C(0x7f0000000000),
        .slot_count = FENCED_SLOTS,
    };
    cache->config = NEW(struct runtime_config);
    cache->data = mmap(NULL, DATA_SIZE, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(cache->data, MAP_FAILED);
    return cache;
}

void fenced_cache_drop(struct cache **cache)
{
    munmap((*cache)->data, DATA_SIZE);
    vec_free(&(*cache)->free_slots);
    free((*cache)->config);
    free(*cache);
}

static void allow(const struct slot_handle *slot, struct range offsets)
{
    assert_int_equal(
        mprotect(slot_bytes(slot, offsets.start), range_size(offsets), PROT_READ | PROT_WRITE), 0);
}

void fence_in(const struct cache *cache, const struct slot_handle *slot, struct range offsets)
{
    assert_int_equal(mprotect(cache->data, DATA_SIZE, PROT_NONE), 0);
    allow(slot, (struct range){0, sizeof(struct slot)});
    allow(slot, offsets);
}

bool is_zero(const uint8_t *memory, size_t size)
{
    return !size || (!memory[0] && !memcmp(memory, memory + 1, size - 1));
}
