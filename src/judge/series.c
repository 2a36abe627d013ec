#include "judge/series.h"

#include <math.h>

/* Until it is fitted, a series is taken to be noise around a level that drifts a little. */
#define FIRST_MODEL ((struct arima){.phi = 0, .theta = -0.95})

enum {
    LEAST_TO_FIT = 32,
    LEAST_NONZERO = 16,
};

static size_t held(const struct series *series)
{
    return MIN(series->count, (uint64_t)SERIES_LENGTH);
}

void series_add(struct series *series, double value)
{
    float *place = &series->values[series->count++ % SERIES_LENGTH];
    series->sum -= *place;
    *place = (float)value;
    series->sum += *place;
}

void series_pad(struct series *series, uint64_t count)
{
    if (count - series->count >= SERIES_LENGTH)
        *series = (struct series){.count = count};
    while (series->count < count)
        series_add(series, 0);
}

double series_mean(const struct series *series)
{
    return series->count ? series->sum / (double)held(series) : 0;
}

size_t series_unroll(const struct series *series, float out[SERIES_LENGTH])
{
    size_t count = held(series);
    for (size_t i = 0; i < count; i++)
        out[i] = series->values[(series->count - count + i) % SERIES_LENGTH];
    return count;
}

bool series_refit(struct series *series)
{
    uint64_t patience = MIN(MAX(series->fitted_at, (uint64_t)LEAST_TO_FIT), SERIES_LENGTH);
    if (series->count - series->fitted_at < patience)
        return false;
    float values[SERIES_LENGTH];
    size_t count = series_unroll(series, values);
    size_t nonzero = 0;
    for (size_t i = 0; i < count; i++)
        nonzero += values[i] != 0;
    if (nonzero < LEAST_NONZERO)
        return false;
    series->model = arima_fit(values, count);
    series->fitted_at = series->count;
    return true;
}

static struct outlook by_arima(const struct series *series, const float *values, size_t count,
                               size_t span)
{
    struct arima model = series->fitted_at ? series->model : FIRST_MODEL;
    struct arima_run run = arima_run(model, values, count);
    return (struct outlook){arima_forecast(model, &run, span),
                            sqrt(arima_variance_of_mean(model, &run, span))};
}

/* The spread is the mean times the coefficient of variation. */
static struct outlook by_variation(const float *values, size_t count, size_t span)
{
    double mean = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    double variance = squares / (double)(count - 1);
    return (struct outlook){mean, sqrt(variance * (1 / (double)span + 1 / (double)count))};
}

/* A spread that comes from few values may be much too small. */
struct outlook series_hindsight(const struct series *series, enum rule rule, const float *values,
                                size_t count, size_t span, double noise)
{
    struct outlook outlook = rule == RULE_ARIMA ? by_arima(series, values, count, span)
                                                : by_variation(values, count, span);
    outlook.spread = fmax(outlook.spread, noise / sqrt((double)span)) * (1 + 2 / (double)count);
    return outlook;
}

struct outlook series_outlook(const struct series *series, enum rule rule, size_t span,
                              double noise)
{
    float values[SERIES_LENGTH];
    size_t count = series_unroll(series, values);
    return series_hindsight(series, rule, values, count, span, noise);
}
