/* Keeps a recording within its budget: measurements go in, and dials come out.
 *
 * The target's CPU time is income, and all that perch costs is spending. Each period is made as
 * long as it takes to earn the next window, and longer while there is a debt, as after start-up.
 * A window is made just long enough for opening and closing it to be a small part of its cost. */
#pragma once

#include "base/clock.h"
#include "control/settings.h"

/* A target that uses less of a CPU than this earns as if it used this much. */
#define LEAST_LOAD 0.25

/* A debt is to be repaid by the end of the first minute, and after that within seconds. */
#define FIRST_TERM (60 * SECOND)
#define LATER_TERM (5 * SECOND)

/* Totals since the recording began. */
struct account {
    uint64_t time;
    uint64_t target_cpu;
    uint64_t cost;      /* perch's CPU time and the toll */
    uint64_t open_time; /* in windows */
    uint64_t open_cost; /* the part of the cost that arose then */
    uint64_t edge_cost; /* and in opening and closing them */
    uint64_t losses;
};

struct governor {
    struct account seen;
    uint64_t windows;
    double balance;

    /* Averages, with the past fading. */
    double load; /* in CPUs */
    double edge_cost;
    double open_time;
    double open_cost;

    unsigned lossy_windows; /* in a row */
    unsigned clean_windows;
};

/* Sets the dials for the first window. */
void governor_begin(struct settings *settings, bool is_command);

/* Takes note of a window that has just ended. */
void governor_learn(struct governor *governor, const struct account *account,
                    const struct settings *settings);

/* Sets the dials for the next period, which begins after `wait`. */
void governor_steer(struct governor *governor, uint64_t wait, struct settings *settings);

/* The budget has changed: what was earned and spent until now counts no more. */
void governor_forgive(struct governor *governor, const struct account *account);
