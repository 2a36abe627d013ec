/* Whether perch may trace a process, and why not. Nothing here touches it. */
#pragma once

#include "target/process.h"

/* Also opens the process's memory. */
MUST_USE struct error *preflight(struct process *process);

/* The checks that an exec can change the answer to. */
MUST_USE struct error *preflight_program(const struct process *process);

/* Why ptrace or /proc refused, given the errno. */
MUST_USE struct error *preflight_explain_refusal(const struct process *process, pid_t tid,
                                                 int number);

MUST_USE struct error *preflight_already_traced(pid_t pid, pid_t tracer);
