/* Whether attaching to a process will work, and why not. Nothing here touches it. */
#pragma once

#include "target/process.h"

/* All the checks. Opens the process's memory. */
MUST_USE struct error *preflight(struct process *process);

/* The checks that an exec can change the answer to. */
MUST_USE struct error *preflight_program(const struct process *process);

/* Why ptrace or /proc refused, given the errno. */
MUST_USE struct error *preflight_explain_refusal(const struct process *process, pid_t tid,
                                                 int number);

/* How much address space perch may take there, leaving the process most of what it has left.
 * `held` is what perch has now. */
uint64_t preflight_address_budget(const struct process *process, uint64_t held);
