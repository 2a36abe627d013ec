/* What to do with a thread that has stopped. Any stop first takes the thread out of the cache, so
 * all else here sees native state. */
#include "control/internal.h"
#include "target/wakeup.h"

#include <errno.h>

static void watch(struct thread *thread)
{
    thread->state = THREAD_WATCHED;
    tracee_run_to_syscall(thread->tid);
}

static void let_go(struct thread *thread, int signal)
{
    thread->state = THREAD_FREE;
    thread->in_syscall = false;
    thread->is_disturbed = false;
    tracee_detach(thread->tid, signal);
}

/* epoll_wait starts over with its whole timeout. Once that has passed since the first restart, it
 * has passed since the call. */
static bool has_timed_out(const struct thread *thread, const struct syscall *call)
{
    int milliseconds = (int)call->args[3];
    return call->kind == SYSCALL_EPOLL && thread->restarted_at && milliseconds >= 0 &&
           clock_now() - thread->restarted_at >= (uint64_t)milliseconds * MILLISECOND;
}

/* Some calls fail with EINTR at a ptrace stop, or for a signal that is only queued because the
 * thread is traced. If a handler does run, the kernel puts the EINTR back. */
static bool hide_interruption(struct thread *thread, struct regs *regs)
{
    struct syscall call = regs_syscall(regs);
    if (!regs_undo_eintr(regs))
        return false;
    if (has_timed_out(thread, &call))
        regs->gpr[arch->syscall_result] = 0;
    else if (!thread->restarted_at)
        thread->restarted_at = clock_now();
    tracee_set_regs(thread->tid, regs);
    return true;
}

/* Returns whether the thread was used, which leaves it at another stop. */
static bool volunteer(struct attachment *a, struct thread *thread)
{
    bool departing = a->phase == PHASE_DEPARTING;
    if (!a->wants_volunteer || (departing && !departure_can_unmap(a)))
        return false;
    struct error *error = departing ? space_remove(a, thread->tid) : space_create(a, thread->tid);
    if (error && (error->number == ESRCH || process_thread_is_dead(a->process, thread->tid))) {
        error_free(error);
        return true;
    }
    a->wants_volunteer = false;
    if (departing)
        space_drop(a);
    if (error)
        attachment_fail(a, error);
    else if (!departing)
        window_open(a);
    return true;
}

/* The thread is between two instructions, or in a system call that is about to start over. */
static void proceed(struct attachment *a, struct thread *thread, const struct regs *regs)
{
    if (volunteer(a, thread))
        return;
    bool restarts = regs_will_restart(regs);
    bool stays_native = restarts || thread->makes_native_call;
    thread->makes_native_call = false;
    thread->in_syscall = stays_native;
    if (!restarts)
        thread->restarted_at = 0;

    if (a->phase == PHASE_OPEN && !stays_native && thread_enter(a, thread, regs))
        tracee_run(thread->tid);
    else if (a->phase == PHASE_IDLE && !thread->restarted_at)
        let_go(thread, 0);
    else
        watch(thread);
}

static void on_syscall_entry(struct attachment *a, struct thread *thread, const struct regs *regs)
{
    thread->in_syscall = true;
    thread->call = regs_syscall(regs);
    if (a->phase == PHASE_IDLE && !thread->restarted_at && !thread->is_disturbed)
        let_go(thread, 0);
    else
        watch(thread);
}

static void after_syscall(struct attachment *a, struct thread *thread, const struct syscall *call)
{
    space_after_syscall(a, call);
    /* A thread that was seized in the middle of a clone does not pass that on to its child. */
    if (call->kind == SYSCALL_NATIVE && thread->state == THREAD_SEIZED)
        a->wants_scan = true;
}

static void on_syscall_exit(struct attachment *a, struct thread *thread, struct regs *regs)
{
    after_syscall(a, thread, &thread->call);
    if (thread->call.kind == SYSCALL_SIGRETURN)
        path_break(&thread->path, TRACE_EDGE_SIGNAL);
    if (hide_interruption(thread, regs)) {
        /* Only the way out of an interrupt or a signal restarts a call. */
        thread_interrupt(thread);
        watch(thread);
        return;
    }
    thread->is_disturbed = false;
    proceed(a, thread, regs);
}

static void on_interrupt(struct attachment *a, struct thread *thread, struct regs *regs)
{
    struct syscall call = regs_syscall(regs);
    if (thread->state == THREAD_SEIZED)
        after_syscall(a, thread, &call);
    hide_interruption(thread, regs);
    thread->is_disturbed = false;
    thread->is_group_stopped = false;
    proceed(a, thread, regs);
}

static void on_group_stop(struct attachment *a, struct thread *thread, struct regs *regs)
{
    hide_interruption(thread, regs);
    thread->state = THREAD_WATCHED;
    if (volunteer(a, thread))
        return;
    thread->is_group_stopped = a->phase != PHASE_IDLE;
    if (thread->is_group_stopped)
        tracee_listen(thread->tid);
    else
        let_go(thread, 0);
}

static void on_signal(struct attachment *a, struct thread *thread, struct regs *regs, int signal)
{
    struct syscall call = regs_syscall(regs);
    if (thread->state == THREAD_SEIZED)
        after_syscall(a, thread, &call);
    hide_interruption(thread, regs);

    /* The instruction that it left the cache for has trapped, so it took no branch natively. */
    if (thread->gap.reason && regs->pc - thread->gap.address <= 1 &&
        (signal == SIGTRAP || signal == SIGILL || signal == SIGSEGV))
        thread->gap.reason = NULL;
    if (!thread->gap.reason)
        path_break(&thread->path, TRACE_EDGE_SIGNAL);

    thread->state = THREAD_WATCHED;
    thread->makes_native_call = false;
    thread->is_interrupted = true;
    tracee_deliver(thread->tid, thread->signal_is_ours ? 0 : signal);
    thread->signal_is_ours = false;
}

static void on_clone(struct thread *thread)
{
    thread->in_syscall = true;
    thread->call = (struct syscall){.kind = SYSCALL_NATIVE};
    watch(thread);
}

/* All other threads are gone, and this one has taken the leader's id. */
static void on_exec(struct attachment *a, pid_t tid)
{
    threads_remove_all(a);
    space_drop(a);
    struct thread *thread = thread_make(a, tid);
    thread->next_edge = TRACE_EDGE_THREAD;
    thread->in_syscall = true;
    if (a->phase == PHASE_LAUNCHING || a->phase == PHASE_OPEN || a->phase == PHASE_GATHERING)
        a->phase = PHASE_GATHERING;
    a->wants_volunteer = a->phase == PHASE_GATHERING;
    watch(thread);
}

static void on_end(struct attachment *a, struct thread *thread, struct stop stop)
{
    if (stop.kind == STOP_EXITING && thread->path.next.thread)
        recorder_name_thread(a->recorder, a->process, thread->tid, &thread->path.next.thread);
    if (stop.kind == STOP_EXITING)
        tracee_detach(thread->tid, 0);
    thread_remove(a, thread);
    if (!a->threads.count)
        a->next_chores = 0;
}

/* A clone is traced from birth. It may be no thread but a process, which is none of ours. */
static struct thread *adopt(struct attachment *a, struct stop stop)
{
    struct thread *thread = thread_find(a, stop.tid);
    struct thread_status status;
    if (thread && thread->state != THREAD_FREE)
        return thread;
    if (stop.kind == STOP_DEAD)
        return thread;
    if (!process_thread_status(a->process, stop.tid, &status)) {
        tracee_detach(stop.tid, stop.kind == STOP_SIGNAL ? stop.signal : 0);
        return NULL;
    }
    thread = thread_make(a, stop.tid);
    thread->state = THREAD_WATCHED;
    thread->next_edge = TRACE_EDGE_THREAD;
    return thread;
}

static void dispatch(struct attachment *a, struct thread *thread, struct stop stop)
{
    struct regs regs;
    if (!tracee_get_regs(thread->tid, &regs)) {
        /* It was killed, or an exec has made it a 32-bit thread. */
        if (a->wants_volunteer && a->phase == PHASE_GATHERING)
            volunteer(a, thread);
        let_go(thread, stop.kind == STOP_SIGNAL ? stop.signal : 0);
    } else if (stop.kind == STOP_INTERRUPT) {
        on_interrupt(a, thread, &regs);
    } else if (stop.kind == STOP_GROUP) {
        on_group_stop(a, thread, &regs);
    } else if (stop.kind == STOP_SIGNAL) {
        on_signal(a, thread, &regs, stop.signal);
    } else if (stop.kind == STOP_SYSCALL_ENTRY) {
        on_syscall_entry(a, thread, &regs);
    } else if (stop.kind == STOP_SYSCALL_EXIT) {
        on_syscall_exit(a, thread, &regs);
    } else {
        on_clone(thread);
    }
}

static void serve(struct attachment *a, struct stop stop)
{
    if (stop.kind == STOP_EXEC) {
        on_exec(a, stop.tid);
        return;
    }
    struct thread *thread = adopt(a, stop);
    if (!thread)
        return;
    thread->is_interrupted = false;
    if (thread_is_inside(thread))
        thread_take_out(a, thread, stop);
    if (stop.kind == STOP_EXITING || stop.kind == STOP_DEAD) {
        on_end(a, thread, stop);
        return;
    }
    dispatch(a, thread, stop);
    attachment_note_pause(a, thread);
}

void stops_serve(struct attachment *a)
{
    /* A storm of stops must not keep the clock and the cache's threads waiting. */
    enum {
        MOST_AT_ONCE = 32
    };
    if (!wakeup_take_tracee_news())
        return;
    struct stop stop;
    for (int served = 0; served < MOST_AT_ONCE; served++) {
        if (!tracee_poll(&stop))
            return;
        serve(a, stop);
    }
    wakeup_repeat_tracee_news();
}
