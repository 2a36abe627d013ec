/* Finding the threads that have stopped.
 *
 * Asking the kernel about one thread is cheap, but asking for any makes it go through all tracees.
 * So those are asked first that have probably stopped: the sender of a SIGCHLD, and threads that
 * were resumed a moment ago and are watched. */
#include "control/internal.h"
#include "target/transfer.h"
#include "target/wakeup.h"

static bool poll_and_serve(struct recording *r, pid_t tid)
{
    struct stop stop;
    if (!tracee_poll(tid, &stop))
        return false;
    r->lookout.stops_served++;
    stop_serve(r, stop);
    return true;
}

void lookout_expect(struct recording *r, pid_t tid)
{
    struct lookout *lookout = &r->lookout;
    for (size_t i = 0; i < COUNT_OF(lookout->expected); i++)
        if (lookout->expected[i] == tid)
            return;
    lookout->expected[lookout->next_expected++ % COUNT_OF(lookout->expected)] = tid;
}

void lookout_forget(struct recording *r, pid_t tid)
{
    for (size_t i = 0; i < COUNT_OF(r->lookout.expected); i++)
        if (r->lookout.expected[i] == tid)
            r->lookout.expected[i] = 0;
}

/* A search always starts from the same end, so under overload it would never reach the other. */
static void sweep(struct recording *r)
{
    AUTO(tid_list_free) tid_list seized = {0};
    each_attachment (a, r)
        each_thread (thread, a)
            if (thread->state != THREAD_FREE)
                vec_push(&seized, thread->tid);
    vec_each (tid, &seized)
        poll_and_serve(r, *tid);
}

/* After a search that has found nothing, the next waits for some times as long as that took. */
static void search(struct recording *r)
{
    enum {
        MOST_AT_ONCE = 8,
        REST_PER_SEARCH = 3,
        THREADS_SWEPT_PER_SEARCH = 12,
    };
    struct lookout *lookout = &r->lookout;
    for (int served = 0; served < MOST_AT_ONCE; served++, lookout->found_in_a_row++) {
        uint64_t start = clock_now();
        if (poll_and_serve(r, 0))
            continue;
        uint64_t end = clock_now();
        lookout->next_search = end + MIN(REST_PER_SEARCH * (end - start), POLL_EVERY / 2);
        lookout->wants_search = false;
        lookout->found_in_a_row = 0;
        lookout->all_served_at = start;
        return;
    }
    size_t threads = 0;
    each_attachment (a, r)
        threads += a->threads.count;
    if (lookout->found_in_a_row < threads / THREADS_SWEPT_PER_SEARCH)
        return;
    lookout->found_in_a_row = 0;
    lookout->all_served_at = clock_now();
    sweep(r);
}

uint64_t lookout_serve(struct recording *r)
{
    enum {
        MOST_HINTS = 16
    };
    struct lookout *lookout = &r->lookout;
    lookout->stops_served = 0;
    lookout->wants_search |= wakeup_take_tracee_news();
    if (!lookout->wants_search)
        return NEVER;
    for (pid_t tid, taken = 0; taken < MOST_HINTS && (tid = wakeup_take_hint()); taken++)
        poll_and_serve(r, tid);
    if (clock_now() >= lookout->next_search) {
        for (size_t i = 0; i < COUNT_OF(lookout->expected); i++)
            if (lookout->expected[i])
                poll_and_serve(r, lookout->expected[i]);
        search(r);
    }
    return lookout->wants_search ? lookout->next_search : NEVER;
}

static bool is_routine(const struct attachment *a, struct stop stop)
{
    struct regs regs;
    if (!tracee_get_regs(stop.tid, &regs))
        return false;
    struct syscall call = regs_syscall(&regs);
    if (stop.kind == STOP_SYSCALL_ENTRY)
        return syscall_is_routine(&call);
    return (stop.kind == STOP_SYSCALL_EXIT || stop.kind == STOP_INTERRUPT) &&
           !syscall_runs_natively(&call) && !syscall_is_mapping(&call) &&
           !transfer_may_be_cut(a->process, stop.tid, &regs, true);
}

static void serve_if_routine(struct attachment *a, pid_t tid)
{
    const struct thread *thread = tid == a->volunteer ? NULL : thread_find(a, tid);
    struct stop stop;
    if (thread && thread->state != THREAD_FREE && !thread_is_inside(thread) &&
        tracee_peek(tid, &stop) && is_routine(a, stop))
        stop_serve(a->recording, stop);
}

/* Other stops stay for the next search. */
void lookout_serve_routine(struct attachment *a)
{
    enum {
        FEW_THREADS = 48
    };
    const struct lookout *lookout = &a->recording->lookout;
    if (!a->volunteer)
        return;
    if (a->threads.count <= FEW_THREADS) {
        each_thread (thread, a)
            serve_if_routine(a, thread->tid);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(lookout->expected); i++) {
        serve_if_routine(a, lookout->expected[i]);
        serve_if_routine(a, wakeup_take_hint());
    }
}

bool lookout_serve_any(struct recording *r)
{
    return poll_and_serve(r, 0);
}
