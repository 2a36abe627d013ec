/* What threads in the cache call the controller for: code, room in their rings, and to leave. */
#include "control/internal.h"
#include "target/wakeup.h"

static void serve_miss(struct attachment *a, struct thread *thread)
{
    const struct slot *slot = thread->slot.shared;
    bool is_checking = a->settings->burst && slot->version == VERSION_CHECKING;
    struct translation translation = translator_serve_miss(
        a->space.translator, is_checking ? VERSION_CHECKING : VERSION_RECORDING,
        slot->reason == EXIT_CALL_MISS ? ARRIVAL_CALL : ARRIVAL_JUMP, slot->pc);
    if (translation.obstacle) {
        thread_interrupt(thread);
        return;
    }
    attachment_note_pause(a, thread);
    slot_answer(&thread->slot, translation.address);
}

/* Reads a little of the ring, and leaves the rest for the next round. */
static void collect(struct attachment *a, struct thread *thread)
{
    enum {
        CHUNKS_AT_ONCE = 2
    };
    struct slot_handle *slot = &thread->slot;
    bool was_waiting = slot->shared->wants_room;
    if (!was_waiting)
        thread->wants_room_since = 0;
    else if (!thread->wants_room_since)
        thread->wants_room_since = MAX(a->recording->quiet_at, thread->resumed_at);

    uint32_t tail = slot->tail;
    if (!path_collect_some(&thread->path, slot, CHUNKS_AT_ONCE)) {
        a->has_backlog = true;
    } else if (slot->tail != tail && slot->shared->head != slot->tail) {
        a->space.cache->board->calling[slot->index / 64] |= UINT64_C(1) << slot->index % 64;
        wakeup_ring();
    }
    if (was_waiting && !slot->shared->wants_room)
        attachment_note_pause(a, thread);
}

static void serve_call(struct attachment *a, struct thread *thread)
{
    if (!thread || !thread_is_inside(thread) || thread->is_interrupted)
        return;
    uint32_t request = thread->slot.shared->request;
    if (request == REQUEST_TRANSLATION && a->phase == PHASE_OPEN && thread->state == THREAD_CACHED)
        serve_miss(a, thread);
    else if (request != REQUEST_NONE)
        thread_interrupt(thread);
    else if (thread->state == THREAD_CACHED)
        collect(a, thread);
}

void calls_serve(struct attachment *a)
{
    const struct cache *cache = a->space.cache;
    uint32_t slots = cache ? cache->slots_used : 0;
    for (uint32_t first = 0; first < slots; first += 64) {
        _Atomic uint64_t *word = &cache->board->calling[first / 64];
        for (uint64_t bits = *word ? atomic_exchange(word, 0) : 0; bits; bits &= bits - 1) {
            uint32_t index = first + (uint32_t)__builtin_ctzll(bits);
            if (index < slots)
                serve_call(a, a->space.by_slot[index]);
        }
    }
}

/* Also serves calls whose bit the target has overwritten. */
void calls_serve_all(struct attachment *a)
{
    a->has_backlog = false;
    if (a->threads_inside)
        each_thread (thread, a)
            serve_call(a, thread);
}
