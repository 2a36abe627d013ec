#include "target/restart.h"

#include "target/cgroup.h"

#include <errno.h>

static struct stop advance(const struct process *process, pid_t tid)
{
    tracee_run_to_syscall(tid);
    return tracee_await(process, tid);
}

bool restart_may_reveal(const struct process *process, pid_t tid, const struct regs *regs)
{
    struct stop stop;
    bool only_waits = regs_syscall(regs).kind == SYSCALL_ROUTINE;
    return tracee_peek(tid, &stop) && (stop.kind != STOP_GROUP || only_waits) &&
           !cgroup_is_frozen(process);
}

struct stop restart_reveal(const struct process *process, pid_t tid)
{
    struct regs regs;
    struct stop stop;
    do
        stop = advance(process, tid);
    while (stop.kind == STOP_INTERRUPT || stop.kind == STOP_GROUP);
    /* The first argument is known only from reading it here. */
    if (stop.kind != STOP_SYSCALL_ENTRY || !tracee_get_regs(tid, &regs))
        return stop;
    tracee_interrupt(tid);
    stop = advance(process, tid);
    if (stop.kind == STOP_SYSCALL_EXIT && tracee_get_regs(tid, &regs) && regs_undo_eintr(&regs))
        tracee_set_regs(tid, &regs);
    return stop;
}

struct stop restart_conceal(const struct process *process, pid_t tid)
{
    tracee_interrupt(tid);
    return advance(process, tid);
}

struct delivery restart_deliver(const struct process *process, pid_t tid, int signal)
{
    struct regs before;
    struct regs after;
    bool is_alive = tracee_get_regs(tid, &before);
    tracee_deliver(tid, signal);
    struct delivery delivery = {.stop = tracee_await(process, tid)};
    if (!is_alive || !tracee_get_regs(tid, &after) || after.gpr[arch->sp] == before.gpr[arch->sp])
        return delivery;

    delivery.frame = after.gpr[arch->sp];
    int64_t why = before.restart == RESTART_OWED ? -regs_syscall_result(&before) : 0;
    delivery.is_undecided = why == ERESTARTSYS;
    if (why == ERESTARTNOHAND || why == ERESTART_RESTARTBLOCK)
        frame_fail_call(process, delivery.frame, before.syscall);
    return delivery;
}

static bool is_owed(pid_t tid, struct regs *regs)
{
    return tracee_get_regs(tid, regs) && regs->restart == RESTART_OWED;
}

void restart_pass_signal(const struct process *process, pid_t tid, int signal)
{
    if (is_owed(tid, &(struct regs){0}))
        restart_deliver(process, tid, signal);
    else
        tracee_deliver(tid, signal);
}

/* To make a transfer again could cut it short. */
void restart_hand_over(const struct process *process, pid_t tid)
{
    for (struct regs regs; is_owed(tid, &regs) && restart_may_reveal(process, tid, &regs);) {
        struct syscall call = regs_syscall(&regs);
        if (syscall_may_return_short(&call))
            return;
        struct stop stop = restart_reveal(process, tid);
        if (stop.kind == STOP_SYSCALL_EXIT)
            restart_conceal(process, tid);
        if (stop.kind != STOP_SIGNAL)
            return;
        restart_deliver(process, tid, stop.signal);
    }
}

bool frame_get_regs(const struct process *process, addr_t frame, struct regs *out)
{
    *out = (struct regs){0};
    if (!process_read(process, frame + arch->raw_in_frame, out->raw, arch->raw_size))
        return false;
    arch->unpack_regs(out);
    return true;
}

void frame_set_regs(const struct process *process, addr_t frame, const struct regs *regs)
{
    struct regs packed = *regs;
    arch->pack_regs(&packed);
    process_write(process, frame + arch->raw_in_frame, packed.raw, arch->raw_size);
}

void frame_fail_call(const struct process *process, addr_t frame, uint64_t number)
{
    struct regs regs;
    if (!frame_get_regs(process, frame, &regs))
        return;
    regs.gpr[arch->syscall_number] = number;
    regs.gpr[arch->syscall_result] = (uint64_t)-EINTR;
    arch->finish_syscall(&regs);
    frame_set_regs(process, frame, &regs);
}
