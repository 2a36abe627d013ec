/* What threads in the cache call the controller for: code, room in their rings, and to leave. */
#include "base/thread.h"
#include "control/internal.h"

/* Waking either side takes longer than most translations. So where a CPU is to spare, both wait
 * awake for a moment. */
static void stay_alert(struct attachment *a)
{
    enum {
        SPINS = 8000
    };
    struct space *space = &a->space;
    uint64_t now = clock_now();
    bool is_alone =
        !a->settings->window && a->recording->attachments.count == 1 && a->threads.count == 1;
    if (!is_alone || now >= space->cpus_known_until) {
        space->cache->config->spins = is_alone && thread_has_spare_cpu() ? SPINS : 0;
        space->cpus_known_until = now + POLL_EVERY;
    }
    space->busy_until = space->cache->config->spins ? now + 200 * MICROSECOND : 0;
}

/* In windows the controller's own time is part of the cost, so it translates nothing on a guess. */
static void serve_miss(struct attachment *a, struct thread *thread)
{
    enum {
        FORESIGHT = 1
    };
    const struct slot *slot = thread->slot.shared;
    struct codebase *base = codebase_through(a);
    bool is_checking = base->cache->environment.bursts && slot->version == VERSION_CHECKING;
    struct expectation miss = {
        .pc = slot->pc,
        .version = is_checking ? VERSION_CHECKING : VERSION_RECORDING,
        .arrival = slot->reason == EXIT_CALL_MISS ? ARRIVAL_CALL : ARRIVAL_JUMP,
        .is_stale = slot->reason == EXIT_STALE,
        .foresight = a->settings->window || a->settings->is_paced ? 0 : FORESIGHT,
    };
    const struct module *module = modules_find(&base->modules, copy_pc(miss.pc));
    if (!module || module->is_generated) {
        naming_catch_up(a);
        jit_note_stack(a, slot->regs[arch->sp]);
    }
    if (thread->state != THREAD_CACHED)
        return;
    struct translation translation = translator_serve_miss(base->translator, &miss);
    if (translation.obstacle) {
        thread_interrupt(thread);
        return;
    }
    attachment_note_pause(a, thread);
    slot_answer(&thread->slot, translation.address);
    if (!copy_of(miss.pc))
        memory_note(base, miss);
    eviction_advance(base);
    stay_alert(a);
}

/* Reads one chunk. Returns whether there are more. */
static bool collect(struct attachment *a, struct thread *thread)
{
    struct slot_handle *slot = &thread->slot;
    uint32_t tail = slot->tail;
    a->has_backlog |= !path_collect_some(&thread->path, slot, 1);
    if (thread->wants_room_since && !slot->shared->wants_room)
        attachment_note_pause(a, thread);
    return slot->tail != tail && slot->tail != slot->shared->head;
}

/* A thread that waits for room comes first, and the others take turns. */
static size_t choose_ring(struct attachment *a)
{
    for (size_t i = 0; i < a->to_collect.count; i++) {
        const struct thread *thread = thread_find(a, a->to_collect.items[i]);
        if (!thread || thread->wants_room_since)
            return i;
    }
    return 0;
}

bool calls_collect(struct attachment *a)
{
    tid_list *queue = &a->to_collect;
    if (!queue->count)
        return false;
    size_t chosen = choose_ring(a);
    struct thread *thread = thread_find(a, queue->items[chosen]);
    memmove(queue->items + chosen, queue->items + chosen + 1,
            (--queue->count - chosen) * sizeof(pid_t));
    if (!thread)
        return true;
    thread->has_chunks = thread->state == THREAD_CACHED && collect(a, thread);
    if (thread->has_chunks)
        vec_push(queue, thread->tid);
    return true;
}

static void queue_ring(struct attachment *a, struct thread *thread)
{
    const struct slot_handle *slot = &thread->slot;
    if (!slot->shared->wants_room)
        thread->wants_room_since = 0;
    else if (!thread->wants_room_since)
        thread->wants_room_since = MAX(a->recording->quiet_at, thread->resumed_at);
    if (thread->has_chunks || slot->tail == slot->shared->head)
        return;
    thread->has_chunks = true;
    vec_push(&a->to_collect, thread->tid);
}

static void serve_call(struct attachment *a, struct thread *thread)
{
    if (!thread || !thread_is_inside(thread) || thread->is_interrupted)
        return;
    if (handling_serve(a, thread))
        return;
    uint32_t request = thread->slot.shared->request;
    if (request >= REQUEST_CALLERS && thread->tooled)
        return;
    bool is_welcome =
        a->phase == PHASE_OPEN && thread->state == THREAD_CACHED && !a->space.is_estranged;
    if (request == REQUEST_TRANSLATION && is_welcome)
        serve_miss(a, thread);
    else if (request == REQUEST_NOTICE && is_welcome)
        jit_serve_notice(a, thread);
    else if (request == REQUEST_STORE && is_welcome)
        jit_serve_store(a, thread);
    else if (request != REQUEST_NONE)
        thread_interrupt(thread);
    else if (thread->state == THREAD_CACHED)
        queue_ring(a, thread);
}

void calls_serve(struct attachment *a)
{
    uint32_t slots = a->space.cache ? a->space.slots->used : 0;
    for (uint32_t first = 0; first < slots; first += 64) {
        _Atomic uint64_t *word = &a->space.slots->board->calling[first / 64];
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
