/* The processes and threads that are being watched, and the kernel's counts for them. */
#pragma once

#include "judge/journal.h"
#include "target/event.h"
#include "target/family.h"
#include "target/maps.h"

struct strand {
    pid_t tid;
    int schedule; /* its schedstat */
    uint64_t totals[GAUGES];
    uint64_t cpu;        /* in the latest tick */
    unsigned idle_ticks; /* since it last ran */
    unsigned busy_ticks; /* in a row, in which it did more than wake once */
    bool is_dormant;     /* so it is read only if the others leave CPU time unexplained */

    /* For sampling. */
    int call;  /* its file `syscall`, or -1 */
    int event; /* or -1 */
    struct event_ring ring;
    uint64_t period;        /* of that event; at first a random part of the interval */
    uint64_t switches_paid; /* for that event; the total as it then was */
    bool is_restless;       /* so a disabled event costs more than a new one */
    bool is_worker;
    bool is_polled;
    uint32_t home;                 /* the frame in which it waited before it became a worker */
    struct journal_sample resting; /* where it has been since it last ran, if the time is not 0 */
};

struct member {
    struct process process;
    clockid_t clock;
    int status;
    int transfers;
    uint64_t totals[GAUGES];
    VEC(struct strand) strands;
    unsigned ticks;

    struct maps maps;
    uint64_t mapped_at; /* the time of those */
};

struct census {
    VEC(struct member) members;
    bool follows_children;
    struct family family;
    int loadavg; /* which has the latest pid that the system has given out */
    uint64_t latest_pid;
    uint64_t searched_at; /* for children */
    uint64_t search_debt; /* a time that runs ahead with each search */
    bool is_partial;      /* some thread or process could not be watched */
};

struct census census_begin(bool follows_children);

/* The process must have passed preflight. The census takes it over. */
void census_add(struct census *census, struct process process);

/* Adds what has happened since the last update to the gauges. It drops what has ended, and adds
 * what is new, which moves the members and their strands. */
void census_update(struct census *census, uint64_t gauges[GAUGES]);

/* NULL if it is not watched, or no longer. */
const struct member *census_find(const struct census *census, pid_t pid);

/* The CPU time that the members have used since the last update. This is cheap. */
uint64_t census_glance(const struct census *census);

/* These add what is new, and change no count. The first is cheap, and says if it has added any. */
bool census_find_children(struct census *census);
void census_find_strands(struct census *census);

void census_free(struct census *census);

/* Whether it has run in the latest tick, or since. */
bool strand_is_stirring(const struct strand *strand);

void strand_close_event(struct strand *strand);

/* Reads a small file of /proc anew. The text is empty on failure. */
enum {
    CENSUS_TEXT = 512
};

bool census_read(int fd, char text[CENSUS_TEXT]);
