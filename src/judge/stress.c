#include "judge/stress.h"

#include <math.h>

#define LEAST_NOISE 0.1 /* of a logarithm, and so a tenth of a reading */

/* Readings below about these are all the same. */
static const double trifles[GAUGES] = {
    [GAUGE_CPU] = 0.1,       [GAUGE_QUEUE] = 0.5,     [GAUGE_SWITCHES] = 100,
    [GAUGE_TRANSFERS] = 200, [GAUGE_BYTES] = 1 << 20, [GAUGE_DISK] = 1 << 21,
    [GAUGE_FAULTS] = 5000,   [GAUGE_LATENCY] = 1e-6,
};

struct gauge_move stress_move(const struct stress *stress, enum rule rule, enum gauge gauge,
                              double reading)
{
    const struct series *series = &stress->logarithms[gauge];
    if (series->count < SERIES_LEAST)
        return (struct gauge_move){.reading = reading, .forecast = reading};
    struct outlook outlook = series_outlook(series, rule, 1, LEAST_NOISE);
    return (struct gauge_move){
        .reading = reading,
        .forecast = fmax(expm1(outlook.value), 0) * trifles[gauge],
        .score = fabs(log1p(reading / trifles[gauge]) - outlook.value) / outlook.spread,
    };
}

double stress_score(const struct stress *stress, enum rule rule, const struct journal_tick *tick)
{
    double score = 0;
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
        score = fmax(score, stress_move(stress, rule, gauge, gauge_reading(tick, gauge)).score);
    return score;
}

void stress_learn(struct stress *stress, const struct journal_tick *tick)
{
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
        if (gauge != GAUGE_LATENCY || tick->gauges[gauge])
            series_add(&stress->logarithms[gauge],
                       log1p(gauge_reading(tick, gauge) / trifles[gauge]));
}
