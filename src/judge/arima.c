#include "judge/arima.h"

#include <float.h>
#include <math.h>

#define LIMIT 0.9999 /* of both parameters */
#define FINEST_STEP 1e-4

/* The innovations algorithm, which for this model is a Kalman filter with one number of state. */
struct arima_run arima_run(struct arima model, const float *values, size_t count)
{
    double phi = model.phi;
    double theta = model.theta;
    struct arima_run run = {
        .last = values[count - 1],
        .doubt = (1 + 2 * phi * theta + theta * theta) / (1 - phi * phi),
    };
    double squares = 0;
    double doubts = 1; /* their product stays small, since they fall to 1 quickly */
    for (size_t i = 1; i < count; i++) {
        double change = (double)values[i] - values[i - 1];
        double surprise = change - run.change;
        double trust = 1 / run.doubt;
        squares += surprise * surprise * trust;
        doubts *= run.doubt;
        run.change = phi * change + theta * surprise * trust;
        run.doubt = 1 + theta * theta * (1 - trust);
    }
    double changes = (double)(count - 1);
    run.variance = squares / changes;
    run.log_likelihood =
        -(changes * (log(2 * M_PI * fmax(run.variance, DBL_MIN)) + 1) + log(doubts)) / 2;
    return run;
}

struct search {
    const float *values;
    size_t count;
    struct arima best;
    double log_likelihood;
};

static bool improves(struct search *search, double phi, double theta)
{
    struct arima model = {fmin(fmax(phi, -LIMIT), LIMIT), fmin(fmax(theta, -LIMIT), LIMIT)};
    double log_likelihood = arima_run(model, search->values, search->count).log_likelihood;
    if (!(log_likelihood > search->log_likelihood))
        return false;
    search->best = model;
    search->log_likelihood = log_likelihood;
    return true;
}

/* Where phi is -theta the two cancel, so the likelihood has ridges along that diagonal. */
static void climb(struct search *search, double step)
{
    static const int8_t directions[][2] = {{1, 0}, {-1, 0}, {0, 1}, {0, -1}, {1, -1}, {-1, 1}};
    while (step >= FINEST_STEP) {
        bool has_moved = false;
        for (size_t i = 0; i < COUNT_OF(directions); i++)
            has_moved |= improves(search, search->best.phi + step * directions[i][0],
                                  search->best.theta + step * directions[i][1]);
        if (!has_moved)
            step /= 4;
    }
}

/* There may be a peak near each end of the ridge, and one between them. */
struct arima arima_fit(const float *values, size_t count)
{
    static const double thetas[] = {-0.95, 0, 0.95};
    static const double phis[] = {-0.9, -0.45, 0, 0.45, 0.9};
    struct search best = {.log_likelihood = -INFINITY};
    for (size_t t = 0; t < COUNT_OF(thetas); t++) {
        struct search search = {values, count, .log_likelihood = -INFINITY};
        for (size_t p = 0; p < COUNT_OF(phis); p++)
            improves(&search, phis[p], thetas[t]);
        climb(&search, 0.125);
        if (search.log_likelihood > best.log_likelihood)
            best = search;
    }
    return best.best;
}

double arima_forecast(struct arima model, const struct arima_run *run, size_t steps)
{
    double value = run->last;
    double change = run->change;
    for (size_t i = 0; i < steps; i++) {
        value += change;
        change *= model.phi;
    }
    return value;
}

/* Each step's noise moves that value and all later ones. What the run is unsure of is taken to
 * move them all alike. */
double arima_variance_of_mean(struct arima model, const struct arima_run *run, size_t steps)
{
    double on_change = model.phi + model.theta;
    double on_value = 1;
    double on_sum = 0;
    double squares = 0;
    for (size_t i = 0; i < steps; i++) {
        on_sum += on_value;
        squares += on_sum * on_sum;
        on_value += on_change;
        on_change *= model.phi;
    }
    return run->variance * (squares / (double)(steps * steps) + run->doubt - 1);
}
