/* What the test must know of the CPU beyond struct arch. */
#pragma once

#include "target/tracee.h"

/* The flags that an instruction can kill. */
extern const uint64_t cpu_status_flags;
extern const uint64_t cpu_trap_flag;
extern const uint64_t cpu_red_zone;

bool cpu_runs_subject(void);
bool cpu_is_padding(struct bytes code);

/* Removes what single-stepping from `before` to `after` has left in the thread's state. */
void cpu_hide_step(const struct process *process, const struct regs *before, struct regs *after);
