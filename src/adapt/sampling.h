/* Samples stacks without stopping a thread. A software perf event copies the stack of one that
 * runs, and that of a blocked one is read from /proc. One that has not run since it was last read
 * is not read again. */
#pragma once

#include "adapt/census.h"
#include "adapt/sites.h"
#include "judge/digest.h"

struct sampling;

/* What it has to say goes into the journal's notes. */
struct sampling *sampling_new(struct census *census, struct sites *sites);
void sampling_drop(struct sampling **sampling);

/* At the start of every tick. */
void sampling_begin(struct sampling *sampling, bool is_wanted);

/* In the middle of a tick with stacks: takes in the threads that have begun or woken. */
void sampling_widen(struct sampling *sampling);

/* About once in each interval, if it is wanted. */
void sampling_poll(struct sampling *sampling);

/* After the census at the end of the tick. Returns an estimate of what the target has lost. */
uint64_t sampling_end(struct sampling *sampling, struct journal_tick *tick);

/* The thread that has had most of the suspect's latest samples, if any has; else one of them. Both
 * ids are 0 if there were none. */
struct whereabouts {
    pid_t pid;
    pid_t tid;
};

struct whereabouts sampling_whereabouts(const struct sampling *sampling, struct suspect suspect);
