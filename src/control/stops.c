/* What to do with a thread that has stopped. Any stop first takes the thread out of the cache, so
 * all else here sees native state. */
#include "control/internal.h"
#include "target/exec.h"
#include "target/restart.h"
#include "target/transfer.h"

#include <sys/ptrace.h>

static bool is_between_windows(const struct attachment *a)
{
    return a->phase == PHASE_IDLE || a->phase == PHASE_DUE;
}

static void watch(struct thread *thread, enum thread_state state)
{
    thread->state = state;
    tracee_run_to_syscall(thread->tid);
}

static void let_go(const struct attachment *a, struct thread *thread, int signal)
{
    if (thread->restarted_at)
        restart_hand_over(a->process, thread->tid);
    thread->state = THREAD_FREE;
    thread->is_disturbed = false;
    thread->needs_cache_gone = false;
    thread->restarted_at = 0;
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

/* Returns whether the thread has been dealt with. */
static bool finish_cut_transfer(struct attachment *a, struct thread *thread,
                                const struct regs *regs)
{
    if (!transfer_may_be_cut(a->process, thread->tid, regs, !thread->call_has_returned))
        return false;
    if (!a->space.cache) {
        /* Even if the window or the recording has ended since the thread was interrupted. */
        a->wants_volunteer |= a->has_own_memory && !a->space.is_refused;
        return volunteer_press(a, thread);
    }
    /* With patches, perch would not see a cut whose signal another thread has taken. */
    patching_give_up(a, "signals cut its transfers short");
    thread_finish_transfer(a, thread, regs);
    if (thread->state != THREAD_PARKED)
        return false;
    tracee_run(thread->tid);
    return true;
}

/* Outside a window a thread is let go, unless perch has restarted its call, and the next window
 * would have to do so again. */
static void resume_natively(struct attachment *a, struct thread *thread, bool is_calling)
{
    if (a->phase >= PHASE_DEPARTING || (is_between_windows(a) && !thread->restarted_at))
        let_go(a, thread, 0);
    else
        watch(thread, is_calling ? THREAD_CALLING : THREAD_RUNNING);
}

static bool asks_for_tracer(uint64_t number, uint64_t first_argument)
{
    return number == SYS_ptrace && first_argument == PTRACE_TRACEME;
}

/* mlockall would make all of the cache's address space resident. Under another tracer, perch could
 * not unmap it any more. And the program may want the very place that shadows have. */
static bool needs_cache_gone(const struct attachment *a, const struct syscall *call)
{
    const struct runtime_geometry *geometry = a->space.cache ? &a->space.cache->geometry : NULL;
    return (call->number == SYS_mlockall && call->args[0] & MCL_CURRENT) ||
           asks_for_tracer(call->number, call->args[0]) ||
           (geometry && geometry->shadows_size && call->kind != SYSCALL_SHMAT &&
            syscall_touches(call, (struct range){geometry->shadows,
                                                 geometry->shadows + geometry->shadows_size}));
}

/* The thread is between two instructions, or in a system call that is about to start over. */
static void proceed(struct attachment *a, struct thread *thread, const struct regs *regs)
{
    struct regs next = regs_after_restart(regs);
    next.syscall = next.gpr[arch->syscall_number];
    next.first_argument = next.gpr[arch->syscall_args[0]];
    struct syscall call = regs_syscall(&next);
    thread->needs_cache_gone = thread->errand == ERRAND_SYSCALL && needs_cache_gone(a, &call);
    bool is_in_the_way =
        thread->needs_cache_gone ||
        ((a->space.is_in_the_way || a->space.is_estranged) && a->phase == PHASE_OPEN);
    a->space.is_in_the_way &= !is_in_the_way;
    if (volunteer_use(a, thread, regs_will_restart(regs)) ||
        (is_in_the_way && space_give_way(a, thread->tid)) || patching_attend(a, thread))
        return;
    enum errand errand = thread->errand;
    bool restarts = regs_will_restart(regs);
    bool is_calling = restarts || errand == ERRAND_SYSCALL;
    thread->errand = ERRAND_NONE;
    thread->is_disturbed = false;
    if (!restarts)
        thread->restarted_at = 0;

    if (a->phase == PHASE_OPEN && errand == ERRAND_RSEQ) {
        thread_begin_gap(a, thread, "rseq", regs->pc);
    } else if (a->phase == PHASE_OPEN && !is_calling && thread_enter(a, thread, regs)) {
        (patching_must_watch(thread) ? tracee_run_to_syscall : tracee_run)(thread->tid);
        return;
    }
    resume_natively(a, thread, is_calling);
}

/* A filter can reach every thread at once, and kill those that make a call of the runtime's. So
 * none is in the cache until it is known. */
static void install_policy(struct attachment *a, struct thread *thread)
{
    space_evacuate(a, false);
    each_thread (other, a)
        other->policy_is_checked = false;
    watch(thread, THREAD_IN_CALL);
    tracee_await(a->process, thread->tid);
}

/* An exec starts over if it finds a signal pending, so here the entry of a call is a safe place to
 * let go. The thread is gathered again in case the exec fails. */
static void spare_for_exec(struct attachment *a, struct thread *thread, addr_t pc)
{
    const uint64_t time_to_exec = 100 * MILLISECOND;
    recorder_notice(a->recorder,
                    "pid %d runs a program that gains privileges, which only root can record",
                    a->process->pid);
    a->gains_privileges = true;
    let_go(a, thread, 0);
    thread->spared_until = clock_now() + time_to_exec;
    thread_begin_gap(a, thread, "privileged_exec", pc);
    thread->retry_at = thread->spared_until;
}

/* A thread can have only one. This call does not mind a pending signal either. */
static void yield_to_tracer(struct attachment *a, struct thread *thread)
{
    recorder_notice(a->recorder, "pid %d asks its parent to trace it, so perch has left it",
                    a->process->pid);
    let_go(a, thread, 0);
    a->wants_volunteer = false;
    departure_begin(a);
}

/* The thread skips its call, stops as if after it, and stands before it again. */
static void postpone_call(struct thread *thread, const struct regs *regs)
{
    struct regs before = regs_before_call(regs);
    tracee_set_regs(thread->tid, &before);
    thread->call = regs_syscall(&before);
    thread->errand = ERRAND_SYSCALL;
    watch(thread, THREAD_IN_CALL);
}

static void on_syscall_entry(struct attachment *a, struct thread *thread, const struct regs *regs)
{
    thread->call = regs_syscall(regs);
    sharing_before_syscall(a, &thread->call);
    if (thread->call.number == SYS_exit_group)
        witness_last_look(a, true);
    if (a->space.cache && seccomp_is_installed_by(&thread->call))
        install_policy(a, thread);
    else if (a->space.cache && !thread->needs_cache_gone && a->phase < PHASE_DEPARTING &&
             needs_cache_gone(a, &thread->call))
        postpone_call(thread, regs);
    else if (asks_for_tracer(thread->call.number, thread->call.args[0]))
        yield_to_tracer(a, thread);
    else if (exec_would_lose_privileges(a->process, thread->tid, &thread->call))
        spare_for_exec(a, thread, regs->pc);
    else
        watch(thread, THREAD_IN_CALL);
}

static bool was_cut_by_signal(struct attachment *a, const struct thread *thread,
                              const struct regs *regs)
{
    struct thread_status status;
    if (!transfer_may_be_cut(a->process, thread->tid, regs, true))
        return false;
    return thread->is_disturbed || transfer_may_be_cut(a->process, thread->tid, regs, false) ||
           (process_thread_status(a->process, thread->tid, &status) && status.has_pending_signal);
}

static void on_syscall_exit(struct attachment *a, struct thread *thread, struct regs *regs)
{
    thread->needs_cache_gone = false;
    if (thread->call.kind == SYSCALL_SIGRETURN) {
        path_break(&thread->path, TRACE_EDGE_SIGNAL);
        tooling_announce(a, (struct perch_event){PERCH_EVENT_SIGNAL_RETURN, .tid = thread->tid});
    }
    space_after_syscall(a, &thread->call, !regs_syscall_result(regs));
    if (a->space.cache &&
        (thread->call.kind == SYSCALL_RIGHTS || seccomp_is_installed_by(&thread->call)))
        sharing_review(a);
    if (thread->call.kind == SYSCALL_LIMIT && space_is_too_large(a) &&
        space_give_way(a, thread->tid))
        return;

    /* Only the way out of an interrupt or a signal restarts a call, or tells why it was short. */
    if (hide_interruption(thread, regs) || was_cut_by_signal(a, thread, regs)) {
        thread_interrupt(thread);
        watch(thread, THREAD_RUNNING);
    } else {
        proceed(a, thread, regs);
    }
}

/* A thread that was not watched may have come out of any system call. One that was left alone for
 * a while may have made any. */
static void catch_up(struct attachment *a, struct thread *thread, const struct regs *regs)
{
    struct syscall call = regs_syscall(regs);
    if (thread->state != THREAD_SEIZED)
        return;
    thread->state = THREAD_RUNNING;
    space_after_syscall(a, thread->gap.reason ? NULL : &call, false);
    /* A thread that is seized in the middle of a clone does not pass that on to its child. */
    a->wants_scan |= call.kind == SYSCALL_NATIVE && a->phase == PHASE_OPEN;
}

static void on_interrupt(struct attachment *a, struct thread *thread, struct regs *regs)
{
    catch_up(a, thread, regs);
    hide_interruption(thread, regs);
    if (!finish_cut_transfer(a, thread, regs))
        proceed(a, thread, regs);
}

static void on_group_stop(struct attachment *a, struct thread *thread, struct regs *regs)
{
    catch_up(a, thread, regs);
    hide_interruption(thread, regs);
    thread->state = THREAD_JOB_STOPPED;
    thread->is_disturbed = false;
    if (volunteer_use(a, thread, true))
        return;
    if (is_between_windows(a))
        let_go(a, thread, 0);
    else
        tracee_listen(thread->tid);
}

static void on_signal(struct attachment *a, struct thread *thread, struct regs *regs, int signal)
{
    catch_up(a, thread, regs);
    hide_interruption(thread, regs);

    /* The instruction that it left the cache for has trapped, so it took no branch natively. */
    if (thread->gap.reason && regs->pc - thread->gap.address <= 1 &&
        (signal == SIGTRAP || signal == SIGILL || signal == SIGSEGV))
        thread->gap.reason = NULL;
    if (!thread->gap.reason)
        path_break(&thread->path, TRACE_EDGE_SIGNAL);

    witness_signal(a, thread, regs);
    if (!thread->signal_is_ours)
        tooling_announce(a, (struct perch_event){PERCH_EVENT_SIGNAL, thread->tid,
                                                 .number = (uint64_t)signal, .address = regs->pc});

    /* A core dump shows every thread. */
    if (a->threads_inside && !thread->signal_is_ours &&
        process_signal_dumps_core(a->process, thread->tid, signal)) {
        a->dumps_core_by = clock_now() + SECOND;
        space_evacuate(a, true);
    }
    thread->state = THREAD_RUNNING;
    thread->errand = ERRAND_NONE;
    thread->is_interrupted = true;
    restart_pass_signal(a->process, thread->tid, thread->signal_is_ours ? 0 : signal);
    thread->signal_is_ours = false;
}

/* All other threads are gone, and this one has taken the leader's id. */
static void on_exec(struct attachment *a, pid_t tid)
{
    threads_remove_all(a);
    tooling_announce(a, (struct perch_event){.kind = PERCH_EVENT_EXEC, .tid = tid});
    space_start_over(a);
    a->age = PERCH_FRESH_FROM_EXEC;
    struct thread *thread = thread_make(a, tid);
    thread->next_edge = TRACE_EDGE_THREAD;
    if (a->phase == PHASE_BEFORE_EXEC)
        a->phase = PHASE_GATHERING;
    a->is_newborn = a->wants_volunteer = a->phase == PHASE_GATHERING;
    a->has_own_memory = true;
    a->wants_scan = false;
    a->unvisited.count = 0;
    watch(thread, THREAD_IN_CALL);
}

static void on_end(struct attachment *a, struct thread *thread, struct stop stop)
{
    if (stop.kind == STOP_EXITING && a->threads.count == 1)
        witness_last_look(a, true);
    if (stop.kind == STOP_EXITING) {
        thread_note_name(a, thread);
        tracee_detach(thread->tid, 0);
    }
    thread_remove(a, thread);
    if (!a->threads.count)
        a->next_chores = 0;
}

/* The thread may have made the call in the cache. */
static void hear_of_toggle(struct attachment *a, const struct regs *regs)
{
    struct syscall call = regs_syscall(regs);
    if (call.kind == SYSCALL_MPROTECT)
        space_after_syscall(a, &call, !regs_syscall_result(regs));
}

static void dispatch(struct attachment *a, struct thread *thread, struct stop stop)
{
    struct regs regs;
    bool has_regs = tracee_get_regs(thread->tid, &regs);
    if (has_regs)
        witness_stop(a, thread, &regs);
    if (has_regs && stop.kind != STOP_SYSCALL_ENTRY)
        jit_after_call(a, &regs);
    if (has_regs && stop.kind != STOP_SYSCALL_ENTRY && stop.kind != STOP_SYSCALL_EXIT)
        hear_of_toggle(a, &regs);
    if (!has_regs) {
        /* It was killed, or an exec has made it a 32-bit thread, which the volunteer finds out. */
        if (a->phase == PHASE_GATHERING)
            volunteer_use(a, thread, true);
        if (a->phase == PHASE_DEPARTING || is_between_windows(a))
            let_go(a, thread, stop.kind == STOP_SIGNAL ? stop.signal : 0);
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
        thread->call = regs_syscall(&regs);
        tooling_after_clone(a, thread);
        watch(thread, THREAD_IN_CALL);
    }
}

/* A clone is traced from birth. It may be a process, which is ours only if children are. */
static struct attachment *attachment_of(struct recording *r, struct stop stop)
{
    each_attachment (a, r) {
        const struct thread *thread = thread_find(a, stop.tid);
        if (thread && thread->state != THREAD_FREE)
            return a;
    }
    if (stop.kind == STOP_DEAD)
        return NULL;
    pid_t pid = process_of_thread(stop.tid);
    struct attachment *a = children_attachment_of(r, pid);
    if (!a && pid == stop.tid && r->settings->has_tools && tooling_meet_child(r, pid))
        return NULL;
    if (!a && pid == stop.tid)
        a = children_adopt(r, pid);
    if (!a) {
        tracee_detach(stop.tid, stop.kind == STOP_SIGNAL ? stop.signal : 0);
        return NULL;
    }
    struct thread *thread = thread_make(a, stop.tid);
    thread->state = THREAD_RUNNING;
    thread->next_edge = TRACE_EDGE_THREAD;
    return a;
}

void stop_serve(struct recording *r, struct stop stop)
{
    lookout_forget(r, stop.tid);
    struct attachment *a = attachment_of(r, stop);
    if (!a)
        return;
    if (a->phase >= PHASE_DEPARTING) {
        a->phase = PHASE_DEPARTING;
        a->next_look = 0;
    }
    if (stop.kind == STOP_EXEC) {
        on_exec(a, stop.tid);
        return;
    }
    struct thread *thread = thread_find(a, stop.tid);
    a->recorder->progress->heartbeat++;
    thread->is_interrupted = false;
    if (thread->state == THREAD_SEIZED)
        space_notice_exec(a);
    if (thread_is_inside(thread))
        stop = thread_take_out(a, thread, tracee_reach_fault(a->process, stop));
    else
        patching_strip(a, thread, stop);
    if (stop.kind == STOP_EXITING || stop.kind == STOP_DEAD) {
        on_end(a, thread, stop);
        return;
    }
    if (thread->true_signal && stop.kind == STOP_SIGNAL)
        stop.signal = thread->true_signal;
    thread->true_signal = 0;
    dispatch(a, thread, stop);
    thread->call_has_returned = false;
    if (thread->state == THREAD_RUNNING || thread->state == THREAD_CALLING)
        lookout_expect(r, thread->tid);
    attachment_note_pause(a, thread);
}
