/* A brief stop of one thread, outside any attachment, that it does not notice. */
#pragma once

#include "target/tracee.h"

/* Asks it to stop. False if it cannot, or only in a way that would show. */
bool visit_begin(const struct process *process, pid_t tid);

/* Waits for the stop, and undoes what it did to a system call. False if the thread has ended. */
bool visit_await(const struct process *process, pid_t tid, struct stop *stop, struct regs *regs);

void visit_end(const struct process *process, struct stop stop);

/* Gives threads time to move on, longer with each call. `pause` starts at 0. False to give up. */
bool visit_pause(uint64_t *pause);
