/* A latency that the user supplies, in any unit: the last number that a file or a command has. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct latency {
    const char *path; /* at most one of these two */
    const char *command;
    pid_t runner; /* or 0 */
    int output;   /* its pipe, while it runs */
    uint64_t started_at;
    char pending[256]; /* the end of that output */
    uint64_t reading;
};

/* Fails if the file cannot be read. */
MUST_USE struct error *latency_check(const struct latency *latency);

/* As GAUGE_LATENCY has it. It never waits. A command that has ended is run again each second. */
uint64_t latency_read(struct latency *latency);

void latency_close(struct latency *latency);
