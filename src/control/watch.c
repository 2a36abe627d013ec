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
    r->watch.stops_served++;
    stop_serve(r, stop);
    return true;
}

void watch_expect(struct recording *r, pid_t tid)
{
    struct watch *watch = &r->watch;
    for (size_t i = 0; i < COUNT_OF(watch->expected); i++)
        if (watch->expected[i] == tid)
            return;
    watch->expected[watch->next_expected++ % COUNT_OF(watch->expected)] = tid;
}

void watch_forget(struct recording *r, pid_t tid)
{
    for (size_t i = 0; i < COUNT_OF(r->watch.expected); i++)
        if (r->watch.expected[i] == tid)
            r->watch.expected[i] = 0;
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
    struct watch *watch = &r->watch;
    for (int served = 0; served < MOST_AT_ONCE; served++, watch->found_in_a_row++) {
        uint64_t start = clock_now();
        if (poll_and_serve(r, 0))
            continue;
        uint64_t end = clock_now();
        watch->next_search = end + MIN(REST_PER_SEARCH * (end - start), POLL_EVERY / 2);
        watch->wants_search = false;
        watch->found_in_a_row = 0;
        watch->all_served_at = start;
        return;
    }
    size_t threads = 0;
    each_attachment (a, r)
        threads += a->threads.count;
    if (watch->found_in_a_row < threads / THREADS_SWEPT_PER_SEARCH)
        return;
    watch->found_in_a_row = 0;
    watch->all_served_at = clock_now();
    sweep(r);
}

uint64_t watch_serve(struct recording *r)
{
    enum {
        MOST_HINTS = 16
    };
    struct watch *watch = &r->watch;
    watch->stops_served = 0;
    watch->wants_search |= wakeup_take_tracee_news();
    if (!watch->wants_search)
        return NEVER;
    for (pid_t tid, taken = 0; taken < MOST_HINTS && (tid = wakeup_take_hint()); taken++)
        poll_and_serve(r, tid);
    if (clock_now() >= watch->next_search) {
        for (size_t i = 0; i < COUNT_OF(watch->expected); i++)
            if (watch->expected[i])
                poll_and_serve(r, watch->expected[i]);
        search(r);
    }
    return watch->wants_search ? watch->next_search : NEVER;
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
void watch_serve_routine(struct attachment *a)
{
    enum {
        FEW_THREADS = 48
    };
    const struct watch *watch = &a->recording->watch;
    if (!a->volunteer)
        return;
    if (a->threads.count <= FEW_THREADS) {
        each_thread (thread, a)
            serve_if_routine(a, thread->tid);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(watch->expected); i++) {
        serve_if_routine(a, watch->expected[i]);
        serve_if_routine(a, wakeup_take_hint());
    }
}

bool watch_serve_any(struct recording *r)
{
    return poll_and_serve(r, 0);
}
