/* The live side of `perch adapt`: each tick it reads the gauges, samples stacks if there is a
 * reason or money to spare, hands both to the journal and the judge, and looks closer at the
 * culprits. */
#pragma once

#include "judge/judge.h"
#include "target/process.h"

struct adapt_settings {
    struct journal_settings journal;
    uint64_t budget; /* as in struct settings */
    uint64_t duration;
    bool children;
    bool never_intrudes;
    const char *latency_path; /* these three may be NULL */
    const char *latency_command;
    const char *branch_folder;
};

/* It says what happens as it goes. */
struct adapt_voice {
    void (*note)(const char *note);
    void (*alarm)(const struct journal *journal, const struct finding *finding); /* or NULL */
};

struct adapt;

/* Checks all that can be checked before anything is written. */
MUST_USE struct error *adapt_open(const struct adapt_settings *settings, const tid_list *pids,
                                  struct adapt **out);
void adapt_drop(struct adapt **adapt);

struct adapt_totals {
    struct trace_cost cost;
    struct trace_ending ending;
};

/* Runs for the duration, or until SIGINT, SIGTERM or SIGHUP, or the end of the processes. The
 * journal is empty, and has a writer. */
struct adapt_totals adapt_run(struct adapt *adapt, struct journal *journal, struct judge *judge,
                              const struct adapt_voice *voice);
