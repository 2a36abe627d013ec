/* perch's own system calls in the target are made by one of its threads, the volunteer. */
#include "control/internal.h"
#include "target/cgroup.h"

#include <errno.h>

enum {
    MOST_WITH_VECTORS = 4, /* which would be lost if perch died meanwhile */
    MOST_DECLINED = 200,
};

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
    if ((thread && thread->is_interrupted) || process_thread_is_dead(a->process, tid))
        return FIT_NOT;
    if (!process_thread_is_blocked(a->process, tid, &call))
        return FIT_RUNNING;
    if (syscall_may_return_short(&call))
        return FIT_NOT;
    if (syscall_runs_natively(&call))
        return FIT_CANNOT_STOP_YET;
    if (!syscall_may_fail_when_stopped(&call) || syscall_waits_for_ever(&call))
        return FIT_RESTARTS_UNSEEN;
    return thread && thread->restarted_at ? FIT_WAIT_STARTS_OVER_AGAIN : FIT_WAIT_STARTS_OVER;
}

static enum fitness find_fittest(struct attachment *a, size_t most_candidates, pid_t *best)
{
    enum fitness best_fitness = FIT_NOT;
    tid_list tids = {0};
    process_list_some_threads(a->process, most_candidates, &tids);
    vec_each (tid, &tids) {
        enum fitness fitness = fitness_of(a, *tid);
        if (fitness < best_fitness) {
            *best = *tid;
            best_fitness = fitness;
        }
        if (fitness == FIT_RESTARTS_UNSEEN)
            break;
    }
    vec_free(&tids);
    return best_fitness;
}

/* Stops the thread that minds least, so that it can make perch's system calls. */
void volunteer_find(struct attachment *a, bool patient)
{
    enum {
        FIRST_CANDIDATES = 16
    };
    if (cgroup_is_frozen(a->process))
        return;
    pid_t best = 0;
    enum fitness best_fitness = find_fittest(a, FIRST_CANDIDATES, &best);
    if (best_fitness > FIT_RUNNING)
        best_fitness = find_fittest(a, SIZE_MAX, &best);
    a->takes_busy_volunteer = a->volunteers_asked++ || best_fitness != FIT_RESTARTS_UNSEEN;
    if (!best || (patient && best_fitness == FIT_WAIT_STARTS_OVER_AGAIN))
        return;
    struct thread *thread = thread_make(a, best);
    if (thread->state != THREAD_FREE || thread_seize(a, thread))
        thread_interrupt(thread);
}

static bool must_stay_unmapped(const struct attachment *a)
{
    each_thread (thread, a)
        if (thread->needs_cache_gone)
            return true;
    return false;
}

void volunteer_give_up(struct attachment *a, struct error *error)
{
    if (process_live_thread(a->process))
        recorder_notice(a->recorder, "%s; perch's mappings stay there, unused", error->message);
    error_free(error);
    a->wants_volunteer = false;
    space_retire(a);
}

/* After another thread's exec, a leader's id is alive again, but not in its stop. */
static bool has_ended(const struct attachment *a, pid_t volunteer)
{
    struct stop stop;
    return process_thread_is_dead(a->process, volunteer) || !tracee_peek(volunteer, &stop) ||
           stop.kind == STOP_EXEC;
}

/* Maps the cache or unmaps it, if that is due. Returns whether the thread was
 * used for it, and so has a stop that is still to be served. */
bool volunteer_use(struct attachment *a, struct thread *thread, bool is_idle)
{
    bool departing = a->phase >= PHASE_DEPARTING && a->space.cache;
    bool will_do = is_idle || a->takes_busy_volunteer || a->is_newborn || a->threads.count == 1;
    if (!a->wants_volunteer || a->volunteer || !will_do ||
        (departing ? !departure_can_unmap(a) : must_stay_unmapped(a)) ||
        cgroup_is_frozen(a->process))
        return false;
    if (a->volunteers_declined < MOST_WITH_VECTORS && tracee_has_vectors_in_use(thread->tid)) {
        a->volunteers_declined++;
        return false;
    }
    a->volunteer = thread->tid;
    struct error *error = departing ? space_remove(a, thread->tid) : space_create(a, thread->tid);
    a->volunteer = 0;
    if (error && error->number == ERANGE && ++a->volunteers_declined < MOST_DECLINED) {
        error_free(error);
        return false;
    }
    a->volunteers_declined = 0;
    if (error && (error->number == ESRCH || has_ended(a, thread->tid))) {
        error_free(error);
        return true;
    }
    /* A failure meanwhile may have begun the departure. */
    a->wants_volunteer = !departing && a->phase >= PHASE_DEPARTING && a->space.cache;
    if (departing && error) {
        volunteer_give_up(a, error);
    } else if (departing) {
        space_retire(a);
    } else if (error) {
        a->space.is_refused = true;
        attachment_fail(a, error);
    } else if (a->is_newborn) {
        gather_at_once(a);
    }
    return true;
}

/* For a thread that needs the cache before it goes on. A system call has just ended its vectors. */
bool volunteer_press(struct attachment *a, struct thread *thread)
{
    a->volunteers_declined = MAX(a->volunteers_declined, (unsigned)MOST_WITH_VECTORS);
    return volunteer_use(a, thread, true);
}
