/* Opening and closing windows. Threads move one at a time, and none waits for another. */
#include "control/internal.h"

/* A stop would cut a blocked transfer short, and so would an ignored signal once the thread is
 * seized. So it is left alone until it has finished. */
static void gather_thread(struct attachment *a, struct thread *thread)
{
    struct syscall call;
    addr_t sp;
    if (process_thread_is_blocked(a->process, thread->tid, &call, &sp) &&
        syscall_may_return_short(&call))
        thread_begin_gap(a, thread, "blocked_transfer", 0);
    else if (thread_seize(a, thread))
        thread_interrupt(thread);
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

/* Threads that are seized already must not wait long, nor take all the time. */
static void serve_stops_fairly(struct attachment *a, uint64_t *next)
{
    uint64_t start = clock_now();
    if (start < *next)
        return;
    stops_serve(a);
    a->quiet_at = start;
    *next = 2 * clock_now() - start;
}

/* Seizes every thread. The threads that a seized one starts are seized from birth. */
void window_scan_threads(struct attachment *a)
{
    uint64_t next_serving = 0;
    for (bool found_more = true; found_more;) {
        found_more = false;
        a->wants_scan = false;
        a->scan++;
        process_list_threads(a->process, &a->tids);
        vec_each (tid, &a->tids) {
            struct thread *thread = thread_make(a, *tid);
            thread->seen_in_scan = a->scan;
            if (thread->state != THREAD_FREE)
                continue;
            serve_stops_fairly(a, &next_serving);
            if (a->phase != PHASE_GATHERING && a->phase != PHASE_OPEN)
                return;
            thread = thread_make(a, *tid);
            gather_thread(a, thread);
            found_more |= thread->state != THREAD_FREE;
        }
    }
    remove_vanished_threads(a);
}

/* The target has run unwatched, so all that the cache was made from is in doubt. */
void window_gather(struct attachment *a)
{
    a->phase = PHASE_GATHERING;
    window_scan_threads(a);
    if (a->phase != PHASE_GATHERING)
        return;

    struct space *space = &a->space;
    if (space->cache) {
        space_refresh(a);
        if (!cache_is_mapped(space->cache, &space->modules.maps))
            space_drop(a);
    }
    vec_each (module, &space->modules.list)
        module_doubt(*module);
    a->wants_volunteer = !space->cache && a->phase == PHASE_GATHERING;
}

/* Watched threads that are in a system call enter when it returns. */
void window_open(struct attachment *a)
{
    uint64_t now = clock_now();
    a->phase = PHASE_OPEN;
    if (!a->window.start_time) {
        a->window.start_time = now;
        a->recorder->progress->windows = ++a->window.number;
    }
    if (!a->started_at) {
        a->started_at = now;
        a->schedule = schedule_start(a->settings, now);
        a->recorder->progress->stage = STAGE_RECORDING;
    }
    space_purge_if_needed(a);
    each_thread (thread, a)
        if (thread->state == THREAD_RUNNING)
            thread_interrupt(thread);
}

void window_retry_threads(struct attachment *a)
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

void window_close(struct attachment *a)
{
    a->phase = PHASE_IDLE;
    a->wants_volunteer = false;
    a->next_retry = NEVER;
    each_thread (thread, a) {
        if (thread->state == THREAD_CACHED)
            thread_recall(thread);
        thread_end_gap(a, thread);
        thread->retry_at = 0;
        thread->next_edge = TRACE_EDGE_WINDOW;
        if (thread->state != THREAD_CACHED)
            path_break(&thread->path, TRACE_EDGE_WINDOW);
    }
    a->window.end_time = clock_now();
}

/* The record waits for the last thread, so that it has the pauses of closing too. */
bool window_finish(struct attachment *a)
{
    each_thread (thread, a)
        if (thread->state == THREAD_CACHED)
            return false;
    if (a->window.start_time) {
        trace_write_window(a->recorder->writer, &a->window);
        trace_writer_flush(a->recorder->writer);
        a->window = (struct trace_window){.number = a->window.number};
    }
    return true;
}
