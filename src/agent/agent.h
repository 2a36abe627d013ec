/* Keeps services under recording for as long as it runs. Each recording is a `perch record` of its
 * own, and another child sends what they leave, so nothing that goes wrong here reaches a target.
 */
#pragma once

#include "agent/service.h"

/* The agent says what it does as it goes. */
struct agent_voice {
    void (*note)(const char *format, ...) PRINTF_LIKE(1, 2);
    int (*complain)(struct error *error); /* which it takes over */
};

struct agent_settings {
    VEC(struct service) services;
    const char *folder;
    uint64_t most_bytes;
    uint64_t period;
    uint64_t budget; /* as in struct settings */
    bool only_edges;
    bool adapts;
    const char *clickhouse; /* or NULL */
    const char *host;
    struct agent_voice voice;
};

/* Returns at SIGTERM, SIGINT or SIGHUP, once it has left every target. */
MUST_USE struct error *agent_run(const struct agent_settings *settings);
