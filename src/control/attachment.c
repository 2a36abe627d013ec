/* The controller's event loop. */
#include "control/internal.h"
#include "control/preflight.h"
#include "target/wakeup.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define CHORES_EVERY (20 * MILLISECOND)
#define FLUSH_EVERY SECOND
#define POLL_EVERY MILLISECOND

void attachment_fail(struct attachment *a, struct error *error)
{
    if (a->error)
        error_free(error);
    else
        a->error = error;
    departure_begin(a, "error");
}

void attachment_notice(struct attachment *a, const char *format, ...)
{
    struct progress *progress = a->recorder->progress;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(progress->notice, sizeof progress->notice, format, arguments);
    va_end(arguments);
}

/* An upper bound, but for the time that the kernel took to wake the controller. */
void attachment_note_pause(struct attachment *a, struct thread *thread)
{
    uint64_t now = clock_now();
    uint64_t pause = now - MAX(a->quiet_at, thread->resumed_at);
    thread->resumed_at = now;
    a->window.max_pause = MAX(a->window.max_pause, pause);
    a->max_pause = MAX(a->max_pause, pause);
}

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
    slot_answer(&thread->slot, translation.address);
    attachment_note_pause(a, thread);
}

static void collect(struct attachment *a, struct thread *thread)
{
    if (thread->state == THREAD_CACHED && !path_collect(&thread->path, &thread->slot))
        a->has_backlog = true;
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
    else
        collect(a, thread);
}

static void serve_calls(struct attachment *a)
{
    const struct cache *cache = a->space.cache;
    uint32_t slots = cache ? cache->config->slots_used : 0;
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
static void visit_all(struct attachment *a)
{
    a->has_backlog = false;
    each_thread (thread, a)
        serve_call(a, thread);
}

static void do_chores(struct attachment *a, uint64_t now)
{
    struct progress *progress = a->recorder->progress;
    a->next_chores = now + (a->threads.count ? CHORES_EVERY : POLL_EVERY);
    progress->heartbeat++;
    if (a->started_at && a->phase < PHASE_DEPARTING)
        progress->elapsed = now - a->started_at;
    recorder_update_progress(a->recorder);
    visit_all(a);

    if (now >= a->next_flush) {
        a->next_flush = now + FLUSH_EVERY;
        a->wants_scan |= a->phase == PHASE_OPEN;
        trace_writer_flush(a->recorder->writer);
    }
    if (!process_live_thread(a->process))
        departure_begin(a, "target_exited");
    else if (trace_writer_failed(a->recorder->writer))
        departure_begin(a, "error");
}

/* The duration counts from the first window. If none can open, it is not waited for for ever. */
static uint64_t ends_at(const struct attachment *a)
{
    uint64_t duration = a->settings->duration;
    if (duration == NEVER)
        return NEVER;
    return a->started_at ? a->started_at + duration : a->attached_at + duration + SECOND;
}

static uint64_t advance_idle(struct attachment *a, uint64_t now)
{
    if (!window_finish(a))
        return NEVER;
    if (now < a->schedule.opens_at)
        return a->schedule.opens_at;
    /* Windows wait for the file, so that the target never does. */
    if (!trace_writer_has_room(a->recorder->writer))
        return now + POLL_EVERY;
    window_gather(a);
    return now;
}

/* Checks the cache a little at a time: watched threads wait at each system call meanwhile. */
static uint64_t advance_gathering(struct attachment *a, uint64_t now)
{
    enum {
        PAGES_AT_ONCE = 32
    };
    if (a->wants_scan) {
        window_gather(a);
        return now;
    }
    if (a->wants_volunteer) {
        if (now >= a->next_retry)
            window_retry_threads(a);
        volunteer_find(a, false);
        return MIN(now + 4 * POLL_EVERY, ends_at(a));
    }
    if (modules_verify(&a->space.modules, PAGES_AT_ONCE))
        window_open(a);
    return now;
}

static uint64_t advance_open(struct attachment *a, uint64_t now)
{
    uint64_t closes_at = a->settings->window ? a->window.start_time + a->settings->window : NEVER;
    if (now >= closes_at || (a->settings->window && !trace_writer_has_room(a->recorder->writer))) {
        window_close(a);
        schedule_advance(&a->schedule, now);
        return now;
    }
    if (a->wants_scan)
        window_scan_threads(a);
    if (now >= a->next_retry)
        window_retry_threads(a);
    return MIN(closes_at, a->next_retry);
}

/* Does what the time calls for, and returns when it next will. */
static uint64_t advance(struct attachment *a)
{
    uint64_t now = clock_now();
    if (now >= a->next_chores)
        do_chores(a, now);
    else if (a->has_backlog)
        visit_all(a);
    if (wakeup_end_requests())
        departure_begin(a, "interrupted");
    if (now >= ends_at(a))
        departure_begin(a, "duration");

    switch (a->phase) {
    case PHASE_IDLE:
        return MIN(advance_idle(a, now), ends_at(a));
    case PHASE_GATHERING:
        return advance_gathering(a, now);
    case PHASE_OPEN:
        return MIN(advance_open(a, now), ends_at(a));
    case PHASE_DEPARTING:
        departure_advance(a);
        return now + POLL_EVERY;
    default:
        return NEVER;
    }
}

static void run(struct attachment *a)
{
    a->quiet_at = clock_now();
    while (a->phase != PHASE_DONE) {
        uint32_t ticket = wakeup_ticket();
        uint64_t round_start = clock_now();
        serve_calls(a);
        stops_serve(a);
        uint64_t deadline = advance(a);
        /* The tracer ends only at a moment when no thread is stopped. */
        if (a->phase == PHASE_DONE && stops_serve(a))
            a->phase = PHASE_DEPARTING;
        deadline = MIN(deadline, a->has_backlog ? clock_now() + POLL_EVERY / 4 : a->next_chores);

        bool is_quiet = ticket == wakeup_ticket();
        if (is_quiet && a->phase != PHASE_DONE && deadline > clock_now())
            wakeup_wait(ticket, deadline);
        a->quiet_at = is_quiet ? clock_now() : round_start;
    }
}

static void launch(struct attachment *a, int pipe)
{
    if (!thread_seize(a, thread_make(a, a->process->pid)))
        attachment_fail(a, preflight_explain_refusal(a->process, a->process->pid, EPERM));
    else if (write(pipe, "", 1) != 1)
        attachment_fail(a, fail_errno("cannot start the command"));
    close(pipe);
}

struct error *attachment_run(const struct attachment_request *request,
                             struct attachment_result *out)
{
    struct attachment a = {
        .process = request->process,
        .settings = request->settings,
        .recorder = request->recorder,
        .phase = request->launch_pipe < 0 ? PHASE_IDLE : PHASE_LAUNCHING,
        .attached_at = clock_now(),
        .next_retry = NEVER,
    };
    tracee_start();
    wakeup_on_end_requests();
    if (a.phase == PHASE_LAUNCHING)
        launch(&a, request->launch_pipe);
    run(&a);

    bool has_exited = !process_live_thread(a.process);
    window_finish(&a);
    space_drop(&a);
    each_thread (thread, &a)
        free(thread);
    map_free(&a.threads);
    vec_free(&a.tids);
    *out = (struct attachment_result){has_exited ? "target_exited" : a.reason, a.max_pause};
    return a.error;
}
