/* Opening and closing windows. Threads move one at a time, and none waits for another. Nor does a
 * process: each has the window from when it is ready. The trace has one for them all. */
#include "control/internal.h"

static void begin_record(struct recording *r, uint64_t now)
{
    r->window.start_time = now;
    r->window.burst = r->settings->burst;
    r->window.skip = r->settings->skip;
    r->recorder->progress->windows = ++r->window.number;
    if (r->started_at)
        return;
    r->started_at = now;
    r->recorder->progress->stage = STAGE_RECORDING;
    schedule_start(&r->schedule, now);
}

uint64_t window_end_from(const struct settings *settings, uint64_t start)
{
    return settings->window ? start + settings->window : NEVER;
}

/* Watched threads that are in a system call enter when it returns. */
void window_open(struct attachment *a)
{
    struct recording *r = a->recording;
    uint64_t now = clock_now();
    a->phase = PHASE_OPEN;
    a->is_newborn = false;
    if (!r->window.start_time)
        begin_record(r, now);
    if (!a->closes_at)
        a->closes_at = window_end_from(a->settings, now);
    r->closes_at = MAX(r->closes_at, a->closes_at);
    a->next_chores = now;
    tooling_announce_window(a, PERCH_EVENT_WINDOW_OPEN);

    generated_doubt(codebase_through(a)->translator, NULL);
    space_purge_if_needed(a);
    each_thread (thread, a)
        if (thread->state == THREAD_RUNNING)
            thread_interrupt(thread);
}

void window_close(struct attachment *a)
{
    if (a->closes_at)
        a->recording->window.end_time = clock_now();
    if (a->phase == PHASE_OPEN)
        tooling_announce_window(a, PERCH_EVENT_WINDOW_CLOSE);
    patching_withdraw(a);
    patching_release_sleepers(a);
    jit_close_window(a);
    a->phase = PHASE_IDLE;
    a->closes_at = 0;
    a->is_newborn = false;
    a->wants_volunteer = false;
    a->takes_busy_volunteer = false;
    a->volunteers_asked = 0;
    a->unvisited.count = 0;
    a->next_retry = NEVER;
    each_thread (thread, a) {
        if (thread->state == THREAD_CACHED)
            thread_recall(a, thread);
        thread_end_gap(a, thread);
        thread->retry_at = 0;
        thread->next_edge = TRACE_EDGE_WINDOW;
        if (thread->state != THREAD_CACHED)
            path_break(&thread->path, TRACE_EDGE_WINDOW);
    }
}

void windows_finish(struct recording *r)
{
    if (!r->window.start_time)
        return;
    r->window.end_time = MAX(r->window.end_time, r->window.start_time);
    trace_write_window(r->recorder->writer, &r->window);
    trace_writer_flush(r->recorder->writer);
    r->window = (struct trace_window){.number = r->window.number};
    r->closes_at = 0;
}

/* It lasts until the last thread is out, so that its record has the pauses of closing too. But one
 * that sleeps in the kernel must not keep other processes from their windows. */
static bool is_under_way(const struct recording *r, uint64_t now)
{
    bool is_patient = now < r->window.end_time + SECOND && r->window.start_time;
    each_attachment (a, r)
        if (a->phase == PHASE_DUE || a->closes_at || (is_patient && has_cached_threads(a)))
            return true;
    return false;
}

/* New dials do not wait for the end of a long window. */
static bool cut_short(struct recording *r, uint64_t now)
{
    bool has_cut = false;
    each_attachment (a, r)
        if (a->phase == PHASE_OPEN && a->closes_at > now) {
            r->closes_at = a->closes_at = now;
            has_cut = true;
        }
    return has_cut;
}

static void make_due(struct recording *r)
{
    children_find(r);
    each_attachment (a, r)
        if (a->phase == PHASE_IDLE && !has_cached_threads(a))
            a->phase = PHASE_DUE;
}

/* A process that was late to close is also late to open. */
static uint64_t follow_pace(struct recording *r, uint64_t now)
{
    bool is_due = false;
    if (!is_under_way(r, now))
        windows_finish(r);
    each_attachment (a, r)
        is_due |= a->phase == PHASE_IDLE && !has_cached_threads(a);
    if (!is_due || toolbox_pacing()->pace == PERCH_NATIVE)
        return NEVER;
    make_due(r);
    return now;
}

uint64_t windows_advance(struct recording *r, uint64_t now)
{
    if (r->settings->is_paced && r->started_at)
        return follow_pace(r, now);
    bool has_wish = r->started_at && schedule_has_wish(&r->schedule);
    if (has_wish && cut_short(r, now))
        return now;
    if (is_under_way(r, now) || (r->started_at && !r->settings->window))
        return NEVER;
    if (r->window.start_time) {
        windows_finish(r);
        schedule_review(r, now);
    }
    if (has_wish)
        schedule_grant_wish(r, now);
    if (now < r->schedule.opens_at)
        return r->schedule.opens_at;
    /* Windows wait for the file, so that the target never does. */
    if (!trace_writer_has_room(r->recorder->writer))
        return now + POLL_EVERY;

    make_due(r);
    if (r->started_at)
        schedule_advance(&r->schedule, now);
    else
        r->schedule.opens_at = r->settings->every ? now + r->settings->every : NEVER;
    return now;
}
