/* The end of an attachment: every thread leaves the cache, and one of them unmaps it. */
#include "control/internal.h"
#include "target/wakeup.h"

/* How long to wait for a timed wait to end by itself, rather than restart it a second time. */
#define PATIENCE (2 * SECOND)
/* How long to wait for a thread to stop. One that sleeps in the kernel cannot. */
#define LONGEST_WAIT (10 * SECOND)

/* From the thread that minds a stop least to the one that must not be stopped. */
enum fitness {
    FIT_RESTARTS_UNSEEN,
    FIT_RUNNING,
    FIT_WAIT_STARTS_OVER,
    FIT_WAIT_STARTS_OVER_AGAIN,
    FIT_CANNOT_STOP_YET,
    FIT_NOT,
};

static enum fitness fitness_of(struct attachment *a, pid_t tid)
{
    const struct thread *thread = thread_find(a, tid);
    struct syscall call;
    addr_t sp;
    if ((thread && thread->is_interrupted) || process_thread_is_dead(a->process, tid))
        return FIT_NOT;
    if (!process_thread_is_blocked(a->process, tid, &call, &sp))
        return FIT_RUNNING;
    if (syscall_may_return_short(&call))
        return FIT_NOT;
    if (call.kind >= SYSCALL_NATIVE)
        return FIT_CANNOT_STOP_YET;
    if (!syscall_may_fail_when_stopped(&call) ||
        (call.kind == SYSCALL_EPOLL && (int)call.args[3] < 0))
        return FIT_RESTARTS_UNSEEN;
    return thread && thread->restarted_at ? FIT_WAIT_STARTS_OVER_AGAIN : FIT_WAIT_STARTS_OVER;
}

static bool any_is_interrupted(const struct attachment *a)
{
    each_thread(thread, a) if (thread->is_interrupted) return true;
    return false;
}

/* Stops the thread that minds least, so that it can make perch's system calls. */
void volunteer_find(struct attachment *a, bool patient)
{
    pid_t best = 0;
    enum fitness best_fitness = FIT_NOT;
    process_list_threads(a->process, &a->tids);
    vec_each (tid, &a->tids) {
        enum fitness fitness = fitness_of(a, *tid);
        if (fitness < best_fitness) {
            best = *tid;
            best_fitness = fitness;
        }
        if (fitness == FIT_RESTARTS_UNSEEN)
            break;
    }
    if (!best || (patient && best_fitness == FIT_WAIT_STARTS_OVER_AGAIN))
        return;
    struct thread *thread = thread_make(a, best);
    if (thread->state != THREAD_FREE || thread_seize(a, thread))
        thread_interrupt(thread);
}

void departure_begin(struct attachment *a, const char *reason)
{
    if (a->phase >= PHASE_DEPARTING)
        return;
    if (a->phase != PHASE_IDLE)
        window_close(a);
    a->phase = PHASE_DEPARTING;
    a->reason = reason;
    a->departing_since = clock_now();
    a->end_requests_seen = wakeup_end_requests();
    a->wants_volunteer = a->space.cache;
    a->recorder->progress->stage = STAGE_DETACHING;
}

bool departure_can_unmap(const struct attachment *a)
{
    each_thread(thread, a) if (thread_is_inside(thread)) return false;
    return true;
}

/* Returns a thread that cannot be stopped before its transfer ends, or 0. */
static pid_t recall_parked_threads(struct attachment *a)
{
    pid_t awaited = 0;
    each_thread(thread, a)
    {
        if (thread->state != THREAD_PARKED)
            continue;
        if (syscall_may_return_short(&thread->call))
            awaited = thread->tid;
        else
            thread_interrupt(thread);
    }
    return awaited;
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

void departure_advance(struct attachment *a)
{
    uint64_t waited = clock_now() - a->departing_since;
    pid_t awaited = recall_parked_threads(a);
    a->recorder->progress->awaited_thread = awaited;
    a->recorder->progress->awaited_for = waited;

    /* An interrupt that is still on its way would fail a call with nobody there to hide it. */
    bool is_stopping = any_is_interrupted(a);
    if (!a->space.cache && (!is_stopping || waited > LONGEST_WAIT)) {
        a->phase = PHASE_DONE;
    } else if (!process_live_thread(a->process)) {
        threads_remove_all(a);
        a->phase = PHASE_DONE;
    } else if (a->space.cache &&
               (awaited ? wakeup_end_requests() > a->end_requests_seen : waited > LONGEST_WAIT)) {
        give_up(a);
    } else if (a->space.cache && departure_can_unmap(a) && (!is_stopping || waited > PATIENCE)) {
        volunteer_find(a, waited < PATIENCE);
    }
    if (awaited)
        a->departing_since = clock_now() - MIN(waited, PATIENCE);
}
