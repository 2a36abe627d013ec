/* A look at one component of the kernel: its tracepoints, for the target's active threads only. */
#pragma once

#include "adapt/census.h"
#include "adapt/formats.h"

struct tracepoints;

MUST_USE struct error *tracepoints_start(struct tracefs *tracefs, const struct census *census,
                                         enum component component, struct tracepoints **out);

/* Writes some of the hits to the journal, and counts all. Returns an estimate of what the target
 * has lost by those that are new. */
uint64_t tracepoints_collect(struct tracepoints *tracepoints, struct journal *journal);

/* Adds the look to the journal, and frees them. */
void tracepoints_finish(struct tracepoints *tracepoints, struct journal *journal);
