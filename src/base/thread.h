/* Threads that work in the background. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts one with all signals blocked, so that they reach only the thread that waits for them.
 * Returns an errno, or 0. */
int thread_start_without_signals(pthread_t *thread, void *(*run)(void *), void *argument);

/* Lets the calling thread take the signal. */
void thread_unblock(int signal);

/* Has the calling thread get a CPU as soon as it wakes, as far as it may ask for that.
 * A lower priority or another policy that the user has chosen stays. */
void thread_hurry(bool raise_priority);

/* The opposite: it keeps its share of the time, but displaces no other. */
void thread_give_way(void);

/* Whether two threads could run, this one and another, and keep no third from a CPU. */
bool thread_has_spare_cpu(void);
