/* The end of an attachment: every thread leaves the cache, and one of them unmaps it. */
#include "control/internal.h"
#include "target/wakeup.h"

/* How long to wait for a timed wait to end by itself, rather than restart it a second time. */
#define PATIENCE (2 * SECOND)
/* The same, for a thread that perch can also leave by ending. That is unseen, unless an ignored
 * signal wakes the thread at that very moment. */
#define BRIEF_PATIENCE (200 * MILLISECOND)
/* How long to wait for one more thread to stop. One that sleeps in the kernel cannot. */
#define LONGEST_WAIT (10 * SECOND)

/* A watched thread must not be at the entry of a call when the tracer ends, and no interrupt or
 * signal may be on its way: either would fail a call with nobody there to hide it. A thread that
 * sleeps where no signal wakes it, like the parent of a vfork, minds neither. */
static bool is_settled(const struct attachment *a, const struct thread *thread)
{
    struct syscall call;
    if (thread->state == THREAD_RUNNING || thread->state == THREAD_CALLING)
        return false;
    bool is_fragile =
        thread->state == THREAD_IN_CALL && syscall_may_fail_when_stopped(&thread->call);
    bool is_stopping = thread->is_interrupted || thread->is_disturbed;
    if (!is_stopping && !is_fragile)
        return true;
    if (!process_thread_is_blocked(a->process, thread->tid, &call))
        return process_thread_is_dead(a->process, thread->tid);
    if (is_stopping)
        return call.kind == SYSCALL_NATIVE;
    return syscall_may_return_short(&call) || clock_now() - a->departing_since > BRIEF_PATIENCE;
}

static bool all_are_settled(const struct attachment *a)
{
    each_thread (thread, a)
        if (!is_settled(a, thread))
            return false;
    return true;
}

/* A thread that is about to stop, or that an ignored signal could wake, may need the cache to
 * finish a transfer. */
static bool may_need_cache(const struct attachment *a, const struct thread *thread)
{
    if (thread->is_interrupted)
        return !is_settled(a, thread);
    /* The child of a vfork may be passing by a gate. */
    if (a->space.gates && thread->state == THREAD_IN_CALL && thread->call.kind == SYSCALL_NATIVE &&
        clock_now() - a->departing_since < PATIENCE)
        return true;
    bool is_transferring =
        thread->state == THREAD_IN_CALL && syscall_may_return_short(&thread->call);
    struct thread_status status;
    if (!is_transferring || clock_now() - a->departing_since < PATIENCE)
        return is_transferring;
    return thread->is_disturbed && process_thread_status(a->process, thread->tid, &status) &&
           status.state != 'S';
}

/* The running threads of all processes are stopped at once, and must not wait for an unmapping. */
static bool are_others_leaving(const struct attachment *a)
{
    if (!a->recording->reason || clock_now() - a->departing_since > BRIEF_PATIENCE)
        return false;
    each_attachment (other, a->recording)
        if (has_cached_threads(other))
            return true;
    return false;
}

bool departure_can_unmap(const struct attachment *a)
{
    if (a->threads_inside || are_others_leaving(a) || !counts_are_collected(a))
        return false;
    each_thread (thread, a)
        if (may_need_cache(a, thread))
            return false;
    return true;
}

/* A stop costs a wait its one restart, or nothing. */
static bool can_be_woken(const struct attachment *a, const struct thread *thread)
{
    struct syscall call;
    return thread->state == THREAD_IN_CALL && syscall_may_fail_when_stopped(&thread->call) &&
           !syscall_may_return_short(&thread->call) &&
           (!thread->restarted_at || syscall_waits_for_ever(&thread->call)) &&
           process_thread_is_blocked(a->process, thread->tid, &call);
}

/* Stops a few at a time, since each then waits for those before it. Returns a thread that cannot
 * be stopped before its transfer ends, or 0. */
static pid_t stop_remaining_threads(struct attachment *a)
{
    enum {
        MOST_AT_ONCE = 16
    };
    pid_t awaited = 0;
    unsigned stopping = 0;
    each_thread (thread, a) {
        if (thread->state == THREAD_PARKED && syscall_may_return_short(&thread->call))
            awaited = thread->tid;
        else if (thread->state == THREAD_RUNNING)
            thread_interrupt(thread);
        else if (!thread->is_interrupted && stopping < MOST_AT_ONCE &&
                 (thread->state == THREAD_PARKED || can_be_woken(a, thread))) {
            thread_interrupt(thread);
            stopping++;
        }
    }
    return awaited;
}

void departure_begin(struct attachment *a)
{
    if (a->phase >= PHASE_DEPARTING)
        return;
    if (a->wants_volunteer && a->is_named && !a->space.subject.id && !a->is_newborn &&
        !a->recording->error && process_live_thread(a->process))
        recorder_notice(
            a->recorder,
            "no thread of pid %d could be stopped unseen, as when all are blocked in a write",
            a->process->pid);
    if (a->phase != PHASE_IDLE)
        window_close(a);
    a->phase = PHASE_DEPARTING;
    a->departing_since = a->hopeful_at = clock_now();
    a->fewest_inside = a->threads_inside;
    a->next_look = 0;
    a->end_requests_seen = wakeup_end_requests();
    a->wants_volunteer = a->space.cache;
    stop_remaining_threads(a);
}

static void give_up(struct attachment *a)
{
    pid_t pid = a->process->pid;
    attachment_fail(a, advise(fail("pid %d still has perch's cache mapped: a thread is blocked "
                                   "where it cannot be moved unseen",
                                   pid),
                              "the process is safe, and the thread leaves the cache by itself; "
                              "afterwards `perch clean -p %d` removes the mappings",
                              pid));
    a->phase = PHASE_DONE;
}

static void look_again(struct attachment *a, uint64_t now)
{
    space_notice_exec(a);
    patching_release_sleepers(a);
    pid_t awaited = stop_remaining_threads(a);
    if (awaited) {
        a->recorder->progress->awaited_thread = awaited;
        a->recorder->progress->awaited_for = now - a->departing_since;
    }

    /* A transfer may take any time, and so may thousands of threads. Only the user cuts the wait
     * for a transfer short. */
    bool is_cut_short = awaited && wakeup_end_requests() != a->end_requests_seen;
    if (awaited || a->threads_inside < a->fewest_inside)
        a->hopeful_at = now;
    a->fewest_inside = MIN(a->fewest_inside, a->threads_inside);
    bool is_patient = now - a->departing_since < PATIENCE;
    bool is_overdue = is_cut_short || now - a->hopeful_at > LONGEST_WAIT;
    bool is_settled_down = !a->threads_inside && all_are_settled(a);

    if (!process_live_thread(a->process)) {
        threads_remove_all(a);
        a->phase = PHASE_DONE;
    } else if (!a->space.cache && (is_settled_down || is_overdue)) {
        a->phase = PHASE_DONE;
    } else if (is_overdue) {
        give_up(a);
    } else if (a->space.cache && departure_can_unmap(a) && (is_settled_down || !is_patient)) {
        volunteer_find(a, is_patient);
    }
}

/* A look is dear. Processes take turns, and look less often the longer they have waited. */
uint64_t departure_advance(struct attachment *a)
{
    uint64_t now = clock_now();
    struct recording *r = a->recording;
    if (now < a->next_look || r->is_turn_taken)
        return MAX(now, a->next_look);
    r->is_turn_taken = true;
    look_again(a, now);
    a->next_look = now + MIN(POLL_EVERY + (now - a->departing_since) / 8, CHORES_EVERY);
    return a->next_look;
}
