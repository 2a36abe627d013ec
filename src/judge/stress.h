/* The cheap signal: how far the gauges are from their forecasts, in either direction. A service
 * that is in trouble may do less as well as more. All zero is new. */
#pragma once

#include "judge/series.h"

#define STRESS_LIMIT 4.0 /* of a score */

struct stress {
    struct series logarithms[GAUGES];
};

struct gauge_move {
    double reading;
    double forecast;
    double score; /* never negative; 0 while too little is known */
};

struct gauge_move stress_move(const struct stress *stress, enum rule rule, enum gauge gauge,
                              double reading);

/* The highest score of a tick's gauges. */
double stress_score(const struct stress *stress, enum rule rule, const struct journal_tick *tick);

void stress_learn(struct stress *stress, const struct journal_tick *tick);
