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
    STOP_EXEC, /* reaped */
    STOP_EXITING,
    STOP_DEAD, /* reaped */
};

struct stop {
    pid_t tid;
    enum stop_kind kind;
    int signal;
};

/* Makes the calling thread the tracing thread. */
void tracee_start(void);

/* Returns 0 or an errno. The thread runs on. After EAGAIN it may be seized or not.
 * The threads that it starts are seized from birth, and on request the processes too. */
int tracee_seize(pid_t tid, bool with_children);
void tracee_interrupt(pid_t tid);

/* A stop of this tracee, or for 0 of any, if there is one. */
bool tracee_poll(pid_t tid, struct stop *out);

/* Likewise, but it reaps none. */
bool tracee_peek(pid_t tid, struct stop *out);

/* Waits for this thread to stop. Reports its death without reaping it. */
struct stop tracee_await(const struct process *process, pid_t tid);

/* Whether the signal comes from an instruction. */
bool signal_is_fault(const siginfo_t *info);

/* An interrupt or a group stop is reported ahead of a fault that the thread has just had. If so,
 * this goes on to the fault's stop, and the thread runs no instruction. Else it changes nothing. */
struct stop tracee_reach_fault(const struct process *process, struct stop stop);

void tracee_run(pid_t tid);
void tracee_run_with(pid_t tid, int signal);
void tracee_run_to_syscall(pid_t tid);
void tracee_listen(pid_t tid); /* leaves it in its group stop */

/* Never at the entry of a system call: the call would start with a signal pending. */
void tracee_detach(pid_t tid, int signal);

/* Delivers the signal, and has the thread stop again before it runs an instruction. */
void tracee_deliver(pid_t tid, int signal);

MUST_USE bool tracee_get_regs(pid_t tid, struct regs *out);
bool tracee_set_regs(pid_t tid, const struct regs *regs);
MUST_USE bool tracee_get_siginfo(pid_t tid, siginfo_t *out);
void tracee_set_siginfo(pid_t tid, const siginfo_t *info);

/* Bit 0 is signal 1. */
MUST_USE bool tracee_get_mask(pid_t tid, uint64_t *out);
void tracee_set_mask(pid_t tid, uint64_t mask);

/* At STOP_CLONE: the new thread or process, or 0. */
pid_t tracee_offspring(pid_t tid);

/* Those that a system call destroys. */
bool tracee_has_vectors_in_use(pid_t tid);

/* The signature that it has registered for restartable sequences, or 0. */
uint32_t tracee_rseq_signature(pid_t tid);

/* If the thread is in a restartable sequence, sets the PC to its abort handler. The kernel would
 * do so on resuming, but forgets once the thread has run anywhere else. */
void tracee_abort_rseq(const struct process *process, pid_t tid, struct regs *regs);

/* Ends the signal mask that an interrupted call such as sigsuspend has set for its own duration, as
 * the kernel would on resuming. */
void tracee_end_call_mask(pid_t tid);

/* The system call that the registers are in or after. Its kind is plain if there is none. */
struct syscall regs_syscall(const struct regs *regs);
int64_t regs_syscall_result(const struct regs *regs);

/* Has the kernel restart a call that failed with EINTR, unless a signal handler runs first. */
bool regs_undo_eintr(struct regs *regs);

/* At the entry of a call: the state in which the kernel skips it, and the thread makes it anew. */
struct regs regs_before_call(const struct regs *regs);
