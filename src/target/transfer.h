#pragma once

#include "target/tracee.h"

/* Whether the thread stands after a transfer that did less than it would have with no tracer.
 *
 * Unless a stop or a signal is known to have disturbed it, the cause could only be a signal that
 * another thread has taken. Then this is false wherever the call may have had a reason of its own.
 */
bool transfer_may_be_cut(const struct process *process, pid_t tid, const struct regs *regs,
                         bool was_disturbed);
