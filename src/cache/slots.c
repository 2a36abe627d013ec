#include "cache/slots.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

static void wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

static uint8_t *slot_memory(const struct slot_handle *slot, ptrdiff_t offset)
{
    return (uint8_t *)slot->shared + offset;
}

bool slot_take(struct slots *slots, struct slot_handle *out)
{
    const struct runtime_geometry *geometry = &slots->cache->geometry;
    struct runtime_config *config = slots->cache->config;
    uint32_t index;
    if (slots->free.count)
        index = slots->free.items[--slots->free.count];
    else if (slots->used < geometry->slot_count)
        index = slots->used++;
    else
        return false;
    config->slots_used = MAX(config->slots_used, slots->used);
    uint64_t offset = geometry_slot_offset(geometry, index);
    *out = (struct slot_handle){
        .shared = (struct slot *)(slots->data + offset),
        .address = geometry->data + offset,
        .index = index,
        .is_frugal = geometry->is_frugal,
    };
    return true;
}

void slot_release(struct slots *slots, struct slot_handle *slot)
{
    if (!slot->shared)
        return;
    madvise(slot_memory(slot, SLOT_MIRRORS), slots->cache->geometry.slot_size, MADV_REMOVE);
    vec_push(&slots->free, slot->index);
    slot->shared = NULL;
}

void slot_prepare(const struct cache *cache, struct slot_handle *slot, pid_t tid)
{
    struct slot *shared = slot->shared;
    shared->self = slot->address;
    shared->config = cache->geometry.code;
    shared->stack_top =
        slot->address + (cache->environment.has_tools ? SLOT_HANDLER_STACK_TOP : SLOT_STACK_TOP);
    shared->handling = HANDLING_NONE;
    shared->has_news = shared->must_halt = shared->is_at_syscall = shared->is_probed = false;
    shared->on_fault = shared->redirection = shared->tools_shared = 0;
    shared->shadow_tables = cache->environment.shadow_tables;
    shared->index = slot->index;
    shared->tool = cache->environment.tool;
    shared->tid = (uint32_t)tid;
    shared->has_parked_vectors = false;
    shared->in_syscall = false;
    shared->recall = false;
    shared->request = REQUEST_NONE;
    shared->wants_room = false;
    shared->is_leaving = false;
    slot_claim(shared, (struct range){0});
    if (slot->mark_count != cache->mark_count)
        memcpy(slot_memory(slot, SLOT_MARKS), cache->marks, MARKS);
    slot->mark_count = cache->mark_count;
    if (slot->is_frugal && slot->tail)
        slot_clear_ring(slot);
    for (size_t i = 0; i < sizeof shared->places; i++)
        shared->places[i] = i % RING_CHUNKS;
    shared->head = shared->tail = slot->tail = 0;
}

void slot_clear_mirrors(const struct slot_handle *slot)
{
    madvise(slot_memory(slot, SLOT_MIRRORS), MIRRORS_SIZE, MADV_REMOVE);
}

void slot_forget_call(const struct slot_handle *slot, addr_t sp)
{
    if (arch->link != NO_REGISTER)
        return;
    struct mirror_place place =
        arch->mirror_place(slot->shared->version % VERSIONS, sp + sizeof(addr_t), 0);
    memset(slot_memory(slot, place.native), 0, sizeof(addr_t));
    memset(slot_memory(slot, place.twin), 0, sizeof(addr_t));
}

void slot_clear_counts(const struct slot_handle *slot)
{
    madvise(slot_memory(slot, SLOT_PAIRS), COUNTING_SLOT_END - SLOT_PAIRS, MADV_REMOVE);
}

uint64_t slot_chunk_offset(const struct slot_handle *slot, uint32_t chunk)
{
    const volatile uint8_t *place = &slot->shared->places[chunk % sizeof slot->shared->places];
    return SLOT_RING + (uint64_t)(*place % RING_CHUNKS) * CHUNK_SIZE;
}

void slot_advance_tail(struct slot_handle *slot)
{
    if (slot->is_frugal)
        madvise(slot_memory(slot, (ptrdiff_t)slot_chunk_offset(slot, slot->tail)), CHUNK_SIZE,
                MADV_REMOVE);
    slot->shared->tail = ++slot->tail;
    /* Waking a thread for every chunk would cost more than the chunk is worth. */
    bool is_roomy = slot->shared->head - slot->tail <= 3 * ring_limit(slot->is_frugal) / 4;
    if (is_roomy && slot->shared->wants_room) {
        slot->shared->wants_room = false;
        wake(&slot->shared->tail);
    }
}

void slot_answer(const struct slot_handle *slot, addr_t resume)
{
    slot->shared->answer = resume;
    slot->shared->request = REQUEST_NONE;
    wake(&slot->shared->request);
}

bool slot_recall(const struct slot_handle *slot, struct syscall *call)
{
    slot->shared->recall = true;
    if (!slot->shared->in_syscall)
        return false;
    struct regs regs = {.syscall = slot->shared->syscall_number,
                        .first_argument = slot->shared->first_argument};
    memcpy(regs.gpr, slot->shared->regs, sizeof regs.gpr);
    *call = regs_syscall(&regs);
    return true;
}

void slot_clear_ring(const struct slot_handle *slot)
{
    madvise(slot_memory(slot, SLOT_RING), SLOT_MARKS - SLOT_RING, MADV_REMOVE);
}
