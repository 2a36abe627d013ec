/* Telling a transfer that a ptrace stop has cut short from one that was short by itself. */
#pragma once

#include "target/tracee.h"

/* Whether the thread has stopped on its way out of a call that would have done more. */
bool transfer_may_be_cut(const struct process *process, pid_t tid, const struct regs *regs);
