/* System calls under a kernel that rewinds a thread before it reports an interrupt or a signal.
 *
 * Such a kernel keeps to itself why the call ended, and so whether a handler is to fail it with
 * EINTR. It forgets that if the tracer moves the thread, and cannot be told again. Only at the exit
 * of a call do the registers show it, and only from there does the kernel take it up. So the call
 * is made once more, with an interrupt pending, which ends it at once if it would block. */
#pragma once

#include "target/tracee.h"

/* Not in a frozen process, which would never get there. Nor may one that job control has stopped
 * take anything from others, such as input or a lock. */
bool restart_may_reveal(const struct process *process, pid_t tid, const struct regs *regs);

/* From an interrupt or a group stop in front of a call: runs to the call's exit, unless another
 * kind of stop comes first. */
struct stop restart_reveal(const struct process *process, pid_t tid);

/* From the exit of a call, on to an interrupt. The thread runs no instruction. */
struct stop restart_conceal(const struct process *process, pid_t tid);

struct delivery {
    struct stop stop; /* the next one */
    addr_t frame;     /* of the handler at whose start the thread stands; or 0 */

    /* The call that the frame restarts must fail instead, unless the handler has SA_RESTART. */
    bool is_undecided;
};

/* Delivers a signal and waits. */
struct delivery restart_deliver(const struct process *process, pid_t tid, int signal);

/* Like tracee_deliver. It waits only if a restart is owed. */
void restart_pass_signal(const struct process *process, pid_t tid, int signal);

/* Before a detach: hands the kernel a restart that is owed. */
void restart_hand_over(const struct process *process, pid_t tid);

/* The registers in a signal frame. */
MUST_USE bool frame_get_regs(const struct process *process, addr_t frame, struct regs *out);
void frame_set_regs(const struct process *process, addr_t frame, const struct regs *regs);

/* Has the frame, which stands in front of this call, return from it with EINTR. */
void frame_fail_call(const struct process *process, addr_t frame, uint64_t number);
