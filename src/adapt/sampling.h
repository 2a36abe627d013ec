/* Samples stacks without stopping a thread. A software perf event copies the stack of one that
 * runs, and that of a blocked one is read from /proc. One that has not run since it was last read
 * is not read again. */
#pragma once

#include "adapt/census.h"
#include "adapt/sites.h"

struct sampling;

/* What it has to say goes into the journal's notes. */
struct sampling *sampling_new(struct census *census, struct sites *sites);
void sampling_drop(struct sampling **sampling);

/* At the start of every tick. */
void sampling_begin(struct sampling *sampling, bool is_wanted);

/* About once in each interval, if it is wanted. */
void sampling_poll(struct sampling *sampling);

/* After the census at the end of the tick. Returns an estimate of what the target has lost. */
uint64_t sampling_end(struct sampling *sampling, struct journal_tick *tick);

/* The process in which the function was last seen, or 0. */
pid_t sampling_last_seen(const struct sampling *sampling, uint32_t function);
