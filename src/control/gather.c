/* Getting a process ready for a window. A watched thread waits for the controller at each system
 * call, so all of this comes in small steps. */
#include "control/internal.h"

/* A stop would cut a blocked transfer short, and so would an ignored signal once the thread is
 * seized. So it is left alone until it has finished. */
static void gather_thread(struct attachment *a, struct thread *thread)
{
    struct syscall call;
    if (thread->spared_until > clock_now()) {
        thread->retry_at = thread->spared_until;
        a->next_retry = MIN(a->next_retry, thread->retry_at);
    } else if (process_thread_is_blocked(a->process, thread->tid, &call) &&
               syscall_may_return_short(&call)) {
        thread_begin_gap(a, thread, "blocked_transfer", 0);
    } else if (thread_seize(a, thread)) {
        thread_interrupt(thread);
        lookout_expect(a->recording, thread->tid);
    }
}

static void remove_vanished_threads(struct attachment *a)
{
    tid_list vanished = {0};
    each_thread (thread, a)
        if (thread->state == THREAD_FREE && thread->seen_in_scan != a->scan)
            vec_push(&vanished, thread->tid);
    vec_each (tid, &vanished)
        thread_remove(a, thread_find(a, *tid));
    vec_free(&vanished);
}

/* The kernel counts a seized thread until the controller has heard of its end. */
static bool all_are_seized(const struct attachment *a)
{
    struct thread_status status;
    size_t seized = threads_seized(a);
    return seized && process_thread_status(a->process, a->process->pid, &status) &&
           status.threads == seized;
}

static void begin_scan(struct attachment *a)
{
    a->wants_scan = false;
    a->scan++;
    if (!all_are_seized(a))
        process_list_threads(a->process, &a->unvisited);
    vec_each (tid, &a->unvisited)
        thread_make(a, *tid)->seen_in_scan = a->scan;
    remove_vanished_threads(a);
    a->recording->wants_children = true;
}

/* The threads that a seized one starts are seized from birth, but it may have started some just
 * before. So scans go on until one finds nothing new. */
bool gather_threads(struct attachment *a)
{
    enum {
        THREADS_AT_ONCE = 2
    };
    if (!a->unvisited.count) {
        if (!a->wants_scan)
            return false;
        begin_scan(a);
    }
    for (int gathered = 0; a->unvisited.count && gathered < THREADS_AT_ONCE;) {
        struct thread *thread = thread_find(a, a->unvisited.items[--a->unvisited.count]);
        if (!thread || thread->state != THREAD_FREE)
            continue;
        gather_thread(a, thread);
        gathered++;
        a->wants_scan |= thread->state != THREAD_FREE;
    }
    return true;
}

void gather_retry(struct attachment *a)
{
    uint64_t now = clock_now();
    a->next_retry = NEVER;
    each_thread (thread, a) {
        if (thread->retry_at > now) {
            a->next_retry = MIN(a->next_retry, thread->retry_at);
        } else if (thread->retry_at) {
            thread->retry_at = 0;
            if (thread->state == THREAD_RUNNING)
                thread_interrupt(thread);
            else if (thread->state == THREAD_FREE)
                gather_thread(a, thread);
        }
    }
}

/* A cache would be in its parent's memory, so it runs natively until it has memory of its own. */
void gather_at_exec(struct attachment *a)
{
    struct thread *thread = thread_make(a, a->process->pid);
    a->phase = PHASE_BEFORE_EXEC;
    if (!a->closes_at)
        a->closes_at = window_end_from(a->settings, clock_now());
    thread_introduce(a, thread);
    thread_begin_gap(a, thread, "shared_memory", 0);
}

static void begin(struct attachment *a)
{
    a->phase = PHASE_GATHERING;
    if (!process_live_thread(a->process)) {
        departure_begin(a);
        return;
    }
    a->has_own_memory = a->has_own_memory || !process_shares_memory(a->process);
    if (a->has_own_memory) {
        a->wants_scan = true;
        space_notice_exec(a);
        a->space.is_in_the_way = space_is_locked(a);
        if (a->space.cache) {
            space_doubt(a);
            space_follow_dials(a);
        }
        return;
    }
    gather_at_exec(a);
    struct thread *thread = thread_make(a, a->process->pid);
    if (thread->state == THREAD_FREE)
        gather_thread(a, thread);
    /* An exec may have come before the seizing. */
    if (a->phase == PHASE_BEFORE_EXEC && !process_shares_memory(a->process))
        a->phase = PHASE_DUE;
}

/* Returns whether there was a step to take, short of finding a volunteer. */
static bool step(struct attachment *a)
{
    if (a->phase == PHASE_DUE) {
        if (!space_anticipate(a))
            begin(a);
    } else if (!gather_threads(a) && !space_check(a)) {
        if (!a->space.cache)
            return false;
        window_open(a);
    }
    return true;
}

/* However busy the watched threads keep the controller, gathering must come to an end. */
static bool take_steps(struct attachment *a)
{
    enum {
        STOPS_PER_STEP = 8
    };
    for (size_t left = 1 + a->recording->lookout.stops_served / STOPS_PER_STEP; left; left--) {
        if (!step(a))
            return false;
        if (a->phase != PHASE_GATHERING)
            break;
    }
    return true;
}

uint64_t gather_advance(struct attachment *a, uint64_t now)
{
    struct recording *r = a->recording;
    if (a->phase == PHASE_DUE && !a->closes_at && warmup_is_under_way(a->space.base))
        return warmup_advance(a, now);
    if (r->is_turn_taken || take_steps(a)) {
        r->is_turn_taken = true;
        return now;
    }
    if (!a->wants_volunteer || now >= a->next_look) {
        a->wants_volunteer = true;
        a->next_look = now + 4 * POLL_EVERY;
        if (now >= a->next_retry)
            gather_retry(a);
        volunteer_find(a, false);
    }
    return a->next_look;
}

void gather_at_once(struct attachment *a)
{
    while (a->phase == PHASE_GATHERING && step(a))
        continue;
}
