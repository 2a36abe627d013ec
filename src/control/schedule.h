/* When windows open. Time is cut into periods, and each has one window at a random place in it:
 * the share of time in windows is exact, and no periodic load can keep out of them.
 *
 * The schedule owns the dials. They change only between windows: at the user's wish, and under a
 * budget after each window. */
#pragma once

#include "control/meter.h"

/* What the front has for the controller. After a change it sends SIGCHLD, which wakes that. */
struct mailbox {
    struct shared_dials wish;
    _Atomic uint64_t wish_granted; /* its version, once it is in force */
    _Atomic bool has_command_ended;
};

struct schedule {
    struct settings settings; /* in force; the recording and its attachments point here */
    struct mailbox *mailbox;
    struct meter meter;
    struct governor governor;
    uint64_t period_start; /* of the next window */
    uint64_t opens_at;
};

/* The first window has opened. */
void schedule_start(struct schedule *schedule, uint64_t now);

/* Moves on to the next window. Periods that have passed are skipped. */
void schedule_advance(struct schedule *schedule, uint64_t now);

/* A window has ended. Under a budget, its cost decides on the next. */
void schedule_review(struct recording *r, uint64_t now);

bool schedule_has_wish(const struct schedule *schedule);

/* A period begins now, with the dials that the user has asked for. */
void schedule_grant_wish(struct recording *r, uint64_t now);
