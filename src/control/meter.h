/* Measures what a recording costs, from the CPU clocks of perch and of the targets. Time is cut
 * into stretches in which perch does one thing to the targets, and the clocks are read between. */
#pragma once

#include "base/map.h"
#include "control/governor.h"
#include "control/toll.h"

struct attachment;
struct recorder;
struct recording;

/* With several targets, the last of these that holds for any. */
enum activity {
    ACTIVITY_NONE,
    ACTIVITY_ASIDE, /* perch prepares or leaves, and the target runs freely */
    ACTIVITY_EDGE,  /* a window is opening or closing */
    ACTIVITY_OPEN,
};

struct meter {
    struct account account;
    struct toll toll;
    enum activity activity;
    struct usage stretch; /* so far */
    struct map readings;  /* the latest of each attachment */
};

/* Counts what a target has used since it was last read, which the first reading only notes. */
void meter_read(struct attachment *a);
void meter_forget(struct attachment *a);

/* To be called in each round. It costs little unless the activity has changed. */
void meter_follow(struct recording *r);

/* Brings the account and the progress up to date. */
void meter_update(struct recording *r);

/* Writes the cost and the dials that the progress has to the trace, with perch's latest CPU time.
 */
void meter_report(struct recorder *recorder);
