/* An open trace. Opening reads all its records, so that names which came late are known from the
 * start; scan.h then goes through its paths, or counts.h through its counts. */
#pragma once

#include "trace/catalog.h"
#include "trace/file.h"

struct trace {
    struct trace_file file;
    struct catalog catalog;
    /* Reading stops at `end`, for the reason in `state`. Paths after damaged records are not read
     * even if they are whole, since they might be replayed against the wrong code. */
    uint64_t end;
    enum chunk_state state;
    uint64_t bulk;    /* the bytes of its paths and counts, once decompressed */
    bool has_journal; /* it is from `perch adapt` */
    bool has_references;
    bool reads_estimates; /* in place of the counts; only for a trace that has them */
};

/* A sum of samples does, since no one factor would scale all its counts. */
static inline bool trace_has_estimates(const struct trace *trace)
{
    return trace->catalog.sum.scale > TRACE_SCALE_UNIT;
}

/* Fails only if not even the first record can be read. */
MUST_USE struct error *trace_open(const char *path, enum detail detail, struct trace **out);
void trace_drop(struct trace **trace);
