/* One thread under ptrace.
 *
 * A stop is looked at but never reaped, since a tracer that dies after reaping one loses the
 * signal. So a stop is reported again until the thread is resumed.
 *
 * A thread can be killed at any moment, and then every request fails. Those that return nothing
 * ignore that: the thread's end is reported like any other stop. */
#pragma once

#include "arch/arch.h"
#include "target/process.h"

#include <signal.h>

enum stop_kind {
    STOP_INTERRUPT, /* asked for; also a new thread's first, and the end of a group stop */
    STOP_GROUP,     /* job control */
    STOP_SIGNAL,
    STOP_SYSCALL_ENTRY,
    STOP_SYSCALL_EXIT,
    STOP_CLONE,
    STOP_EXEC,
    STOP_EXITING,
    STOP_DEAD, /* this one is reaped */
};

struct stop {
    pid_t tid;
    enum stop_kind kind;
    int signal;
    pid_t other; /* the new thread of a clone; the former id of a thread that called exec */
};

/* Returns 0 or an errno. The thread runs on. */
int tracee_seize(pid_t tid);
void tracee_interrupt(pid_t tid);

/* A stop of any tracee, if there is one. */
bool tracee_poll(struct stop *out);

/* Waits for this thread to stop. Reports its death without reaping it. */
struct stop tracee_await(const struct process *process, pid_t tid);

void tracee_run(pid_t tid);
void tracee_run_to_syscall(pid_t tid);
void tracee_listen(pid_t tid); /* leaves it in its group stop */
void tracee_detach(pid_t tid, int signal);

/* Delivers the signal, and has the thread stop again before it runs an instruction. */
void tracee_deliver(pid_t tid, int signal);

MUST_USE bool tracee_get_regs(pid_t tid, struct regs *out);
bool tracee_set_regs(pid_t tid, const struct regs *regs);
MUST_USE bool tracee_get_siginfo(pid_t tid, siginfo_t *out);
void tracee_set_siginfo(pid_t tid, const siginfo_t *info);

/* The system call that the registers are in or after. Its kind is plain if there is none. */
struct syscall regs_syscall(const struct regs *regs);
int64_t regs_syscall_result(const struct regs *regs);

/* Whether the thread is in a system call that the kernel means to start again. */
bool regs_will_restart(const struct regs *regs);

/* Has the kernel restart a call that failed with EINTR, unless a signal handler runs first. */
bool regs_undo_eintr(struct regs *regs);

/* The state from which user code would go on, with a restart carried out. */
struct regs regs_after_restart(const struct regs *regs);
