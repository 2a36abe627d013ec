/* ARIMA(1,1,1) with no constant. Each change d of a series is phi * d' + e + theta * e', where
 * e is noise, and d' and e' are those of the step before. */
#pragma once

#include "base/core.h"

struct arima {
    double phi; /* both lie between -1 and 1 */
    double theta;
};

/* What a model makes of a series. */
struct arima_run {
    double log_likelihood; /* exact, for Gaussian noise */
    double variance;       /* of the noise */
    double last;           /* the series' last value */
    double change;         /* that is expected next */
    double doubt;          /* the variance of that, over the noise's; at least 1 */
};

/* Both need two values or more. */
struct arima_run arima_run(struct arima model, const float *values, size_t count);

/* The most likely model. */
struct arima arima_fit(const float *values, size_t count);

/* The value that is expected so many steps after the last, from 1 up. */
double arima_forecast(struct arima model, const struct arima_run *run, size_t steps);

/* The variance of the mean of so many values after the last. */
double arima_variance_of_mean(struct arima model, const struct arima_run *run, size_t steps);
