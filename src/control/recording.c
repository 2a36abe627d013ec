/* The controller's event loop. Each round serves the threads that wait, and then does a little of
 * whatever else is due, so that no thread waits long. */
#include "base/thread.h"
#include "control/internal.h"
#include "control/preflight.h"
#include "target/wakeup.h"

#include <errno.h>
#include <unistd.h>

#define FLUSH_EVERY SECOND
#define LONGEST_REST (500 * MILLISECOND)
#define AMPLE_MEMORY MIB(1024)

void recording_end(struct recording *r, const char *reason)
{
    if (r->reason)
        return;
    r->reason = reason;
    r->recorder->progress->stage = STAGE_DETACHING;
    each_attachment (a, r)
        departure_begin(a);
}

/* Processes usually share their limit, so one is asked at a time, and all if that one is short. */
static void check_memory(struct recording *r)
{
    size_t count = r->attachments.count;
    if (count && !attachment_check_memory(r->attachments.items[r->next_to_check++ % count]))
        each_attachment (a, r)
            attachment_check_memory(a);
}

static void do_chores(struct recording *r, uint64_t now)
{
    struct progress *progress = r->recorder->progress;
    r->next_chores = now + CHORES_EVERY;
    progress->heartbeat++;
    if (r->started_at && !r->reason)
        progress->elapsed = now - r->started_at;
    recorder_update_progress(r->recorder);
    if (now >= r->next_flush) {
        r->next_flush = now + FLUSH_EVERY;
        meter_update(r);
        meter_report(r->recorder);
        trace_writer_flush(r->recorder->writer);
        each_attachment (a, r)
            a->wants_scan |= a->phase == PHASE_OPEN;
    }
    check_memory(r);
    if (trace_writer_failed(r->recorder->writer))
        recording_end(r, "error");
}

/* The duration counts from the first window. If none can open, it is not waited for for ever. */
static uint64_t ends_at(const struct recording *r)
{
    uint64_t duration = r->settings->duration;
    if (duration == NEVER || r->reason)
        return NEVER;
    return r->started_at ? r->started_at + duration : r->began_at + duration + SECOND;
}

/* Returns when it will end, if it has not. */
static uint64_t wind_down(struct recording *r, uint64_t now)
{
    if (!r->winding_down && wakeup_end_requests())
        r->winding_down = "interrupted";
    if (!r->winding_down && now >= ends_at(r))
        r->winding_down = "duration";
    if (!r->winding_down || r->reason)
        return ends_at(r);
    uint64_t end = r->settings->sees_everything ? toolbox_take_leave(now) : 0;
    if (now < end)
        return end;
    each_attachment (a, r)
        witness_last_look(a, false);
    recording_end(r, r->winding_down);
    return now;
}

static uint64_t advance_attachments(struct recording *r, uint64_t now)
{
    uint64_t deadline = NEVER;
    r->is_turn_taken = false;
    for (size_t i = r->attachments.count; i--;) {
        struct attachment *a = r->attachments.items[i];
        deadline = MIN(deadline, attachment_advance(a, now));
        if (attachment_is_over(a)) {
            vec_remove(&r->attachments, i);
            attachment_free(a);
            deadline = now;
        }
    }
    return deadline;
}

/* Between windows each wake-up counts against the budget, and only a target that may run out of
 * memory cannot wait. */
static uint64_t chores_deadline(const struct recording *r)
{
    if (r->reason || r->schedule.meter.activity != ACTIVITY_NONE)
        return r->next_chores;
    each_attachment (a, r)
        if (a->budget.memory < AMPLE_MEMORY)
            return r->next_chores;
    return r->next_chores + LONGEST_REST;
}

/* Does what the time calls for, and returns when it next will. */
static uint64_t advance(struct recording *r)
{
    uint64_t now = clock_now();
    if (now >= r->next_chores)
        do_chores(r, now);

    if (atomic_exchange(&r->schedule.mailbox->has_command_ended, false))
        each_attachment (a, r)
            a->next_chores = now;

    uint64_t deadline = tooling_advance(r, now);
    deadline = MIN(deadline, wind_down(r, now));
    deadline = MIN(deadline, advance_attachments(r, now));
    if (children_find_if_due(r))
        deadline = now;
    if (!r->attachments.count)
        recording_end(r, "target_exited");
    meter_follow(r);
    if (!r->reason)
        deadline = MIN(deadline, windows_advance(r, now));
    return MIN(deadline, MIN(chores_deadline(r), r->winding_down ? NEVER : ends_at(r)));
}

/* The tracer ends only at a moment when no thread is stopped. */
static bool has_left(struct recording *r)
{
    each_attachment (a, r)
        if (a->phase != PHASE_DONE)
            return false;
    return !lookout_serve_any(r);
}

static void run(struct recording *r)
{
    r->quiet_at = clock_now();
    for (;;) {
        uint32_t ticket = wakeup_ticket();
        uint64_t round_start = clock_now();
        each_attachment (a, r)
            calls_serve(a);
        uint64_t deadline = lookout_serve(r);
        deadline = MIN(deadline, advance(r));
        if (r->reason && has_left(r))
            return;

        bool may_sleep = ticket == wakeup_ticket() && deadline > clock_now();
        uint64_t woken_at = may_sleep ? wakeup_wait(ticket, deadline) : round_start;
        r->quiet_at = r->lookout.wants_search
                          ? MAX(r->quiet_at, MIN(r->lookout.all_served_at, woken_at))
                          : woken_at;
    }
}

static void launch(struct attachment *a, int pipe)
{
    a->phase = PHASE_BEFORE_EXEC;
    if (!thread_seize(a, thread_make(a, a->process->pid)))
        attachment_fail(a, preflight_explain_refusal(a->process, a->process->pid, EPERM));
    else if (write(pipe, "", 1) != 1)
        attachment_fail(a, fail_errno("cannot start the command"));
    close(pipe);
}

static void begin(struct recording *r, const struct recording_request *request)
{
    vec_each (process, request->processes) {
        attachment_new(r, *process)->is_named = true;
        family_add(&r->family, process->pid);
    }
    if (request->launch_pipe < 0)
        return;
    /* The front adopts the command's orphans. Children that it has by now are not among those. */
    children_find(r);
    r->family.outsider_adopts = true;
    launch(r->attachments.items[0], request->launch_pipe);
}

struct error *recording_run(const struct recording_request *request, const char **reason)
{
    struct recording r = {
        .settings = &r.schedule.settings,
        .schedule = {.settings = *request->settings, .mailbox = request->mailbox},
        .recorder = request->recorder,
        .roster = request->roster,
        .family.outsider = request->front,
        .began_at = clock_now(),
    };
    thread_hurry(true);
    tracee_start();
    wakeup_on_end_requests();
    begin(&r, request);
    run(&r);

    windows_finish(&r);
    each_attachment (a, &r)
        attachment_free(a);
    *reason = r.reason;
    vec_free(&r.attachments);
    meter_update(&r);
    family_free(&r.family);
    return r.error;
}
