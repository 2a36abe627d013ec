/* The recent past of one quantity, and what it leads one to expect. All zero is empty. */
#pragma once

#include "judge/arima.h"
#include "judge/journal.h"

enum {
    SERIES_LENGTH = 128,
    SERIES_LEAST = 8, /* values, before anything is expected */
};

struct series {
    float values[SERIES_LENGTH]; /* a ring */
    uint64_t count;              /* of all that were ever added */
    double sum;                  /* of those in the ring */
    struct arima model;
    uint64_t fitted_at; /* the count then; 0 if never */
};

void series_add(struct series *series, double value);

/* Adds zeros until it has that count. */
void series_pad(struct series *series, uint64_t count);

double series_mean(const struct series *series);

/* Oldest first. Returns how many. */
size_t series_unroll(const struct series *series, float out[SERIES_LENGTH]);

/* Returns false if the model is recent enough, or there is too little to fit one to. */
bool series_refit(struct series *series);

struct outlook {
    double value;
    double spread; /* a standard deviation */
};

/* For the mean of the next `span` values. One value is taken to spread by at least `noise`. */
struct outlook series_outlook(const struct series *series, enum rule rule, size_t span,
                              double noise);

/* What would have been expected of the values after these, with the series' present model. */
struct outlook series_hindsight(const struct series *series, enum rule rule, const float *values,
                                size_t count, size_t span, double noise);
