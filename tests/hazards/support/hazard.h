/* A hazard program keeps itself in one awkward situation, round after round, and checks that
 * it sees what it would see natively. The runner attaches perch meanwhile, insists that rounds
 * go on, and says when to stop. Started by hand, a program runs for a second. */
#pragma once

#include "check.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Calls `round` until the run ends, and then joins the workers. */
void hazard_repeat(void (*round)(void));

/* The loop condition of hazard_repeat. It counts a round once every worker has finished one. */
bool hazard_running(void);

/* Starts a worker: a thread that calls `round` until the run ends. */
pthread_t hazard_spawn(void (*round)(void));

/* Starts a thread that calls `round` until the process exits, and that no round waits for. */
pthread_t hazard_forever(void (*round)(void));

/* Is perch given --children in this run? */
bool hazard_children_are_followed(void);

/* How many times slower than a real machine this one is. */
unsigned hazard_slowdown(void);

/* The result of main. */
int hazard_passed(void);

/* Demands on the runner. A full trace must name this function or module, or have this many
 * threads. Those made at the end of a run apply when perch has seen all of it. */
void hazard_must_trace(const char *name);
void hazard_must_trace_threads(unsigned count);
void hazard_may_refuse(void);

/* Self-checking work with all common branches, of a few microseconds a unit. It uses under
 * 128 bytes of stack, and no library. */
void hazard_work(unsigned units);

/* Rounds for a thread with nothing special to do. */
void hazard_busy(void);
void hazard_idle(void);

uint64_t hazard_microseconds(void);
void hazard_sleep(unsigned microseconds);
long hazard_peak_resident_kib(void);

/* Is this address in code that was loaded when the program started? */
bool hazard_is_native(uintptr_t address);

pthread_t hazard_thread(void *(*start)(void *), void *argument);
void hazard_join(pthread_t thread);
void hazard_reap(pid_t child, int exit_status);
void hazard_handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags);
void hazard_block(int signal);

/* Private, anonymous memory. */
void *hazard_map(size_t size, int protection);

/* Writable memory with an inaccessible page just below it. */
void *hazard_map_guarded(size_t size);

#ifdef __cplusplus
}
#endif
