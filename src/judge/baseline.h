/* How the target spends its time when nothing is wrong: a series for each suspect.
 *
 * A load is an average number of threads. The series hold the square roots of counts of samples,
 * in which the noise of sampling is about 1 whatever the count. */
#pragma once

#include "judge/digest.h"
#include "judge/series.h"

enum {
    LONGEST_SPAN = 8 /* more ticks than these make nothing more certain */
};

struct baseline {
    const struct journal *journal;
    const struct criteria *criteria;
    struct map series; /* by suspect. One that is absent has been zero throughout */
    uint64_t count;    /* of the ticks that it has learned */
    uint64_t starts[SERIES_LENGTH];
};

void baseline_learn(struct baseline *baseline, const struct digest *digest);

/* Also frees its memory. */
void baseline_forget(struct baseline *baseline);

static inline bool baseline_is_ready(const struct baseline *baseline)
{
    return baseline->count >= SERIES_LEAST;
}

/* The mean load. */
double baseline_usual(const struct baseline *baseline, struct suspect suspect);

/* As series_refit. */
bool baseline_refit(struct baseline *baseline, struct suspect suspect);

struct assessment {
    struct suspect suspect;
    double load;
    double forecast;
    double idle;  /* the usual load of threads that idle in the same place */
    double score; /* standard deviations above the forecast */
};

struct assessment baseline_assess(const struct baseline *baseline, struct suspect suspect,
                                  struct stretch stretch);

/* Whether the rise is large enough to care about, however certain it is. A few more threads
 * where many idle anyway are not. */
bool assessment_matters(const struct assessment *assessment);

struct plot_point {
    uint64_t time;
    double load;
    double forecast;
    double limit; /* the load that would score beta, if it lasted */
};

typedef VEC(struct plot_point) point_list;

/* Adds the latest ticks that it has learned, or one that it has not. */
void baseline_plot_past(const struct baseline *baseline, struct suspect suspect, double beta,
                        point_list *out);
void baseline_plot(const struct baseline *baseline, struct suspect suspect, double beta,
                   const struct digest *digest, point_list *out);
