#include "control/visit.h"

#include "base/clock.h"
#include "target/restart.h"

/* A stop would cut a transfer short, and never come to the parent of a vfork. */
static bool cannot_stop(const struct process *process, pid_t tid)
{
    struct syscall call;
    return process_thread_is_blocked(process, tid, &call) &&
           (syscall_may_return_short(&call) || syscall_runs_natively(&call));
}

bool visit_begin(const struct process *process, pid_t tid)
{
    if (cannot_stop(process, tid) || tracee_seize(tid, false))
        return false;
    tracee_interrupt(tid);
    return true;
}

bool visit_await(const struct process *process, pid_t tid, struct stop *stop, struct regs *regs)
{
    *stop = tracee_await(process, tid);
    if (stop->kind == STOP_DEAD || !tracee_get_regs(tid, regs))
        return false;
    if (regs_undo_eintr(regs))
        tracee_set_regs(tid, regs);
    return true;
}

void visit_end(const struct process *process, struct stop stop)
{
    while (stop.kind == STOP_SIGNAL)
        stop = restart_deliver(process, stop.tid, stop.signal).stop;
    restart_hand_over(process, stop.tid);
    tracee_detach(stop.tid, 0);
}

bool visit_pause(uint64_t *pause)
{
    *pause = *pause ? 4 * *pause : MILLISECOND;
    struct timespec time = clock_timespec(*pause);
    if (*pause > 100 * MILLISECOND)
        return false;
    nanosleep(&time, NULL);
    return true;
}
