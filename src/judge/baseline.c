#include "judge/baseline.h"

#include <math.h>

#define LEAST_RISE 0.1 /* threads */
#define LEAST_FACTOR 2.0
#define ANSCOMBE 0.375 /* the shift that makes the root's variance most nearly even */

enum {
    PLOTTED_PAST = 40,
    MOST_SERIES = 1 << 17,
};

/* One long wait gives many samples, so waits spread more than their count says. */
static const double least_noise[ACTIVITIES] = {
    [ACTIVITY_RUNNING] = 1,
    [ACTIVITY_BLOCKED] = 1.5,
    [ACTIVITY_QUEUED] = 1.25,
};

static double samples_per_thread(const struct baseline *baseline)
{
    return (double)TICK_LENGTH / (double)baseline->journal->settings.interval;
}

static double to_root(const struct baseline *baseline, double load)
{
    return 2 * (sqrt(load * samples_per_thread(baseline) + ANSCOMBE) - sqrt(ANSCOMBE));
}

static double to_load(const struct baseline *baseline, double root)
{
    double half = fmax(root, 0) / 2;
    return half * (half + 2 * sqrt(ANSCOMBE)) / samples_per_thread(baseline);
}

/* NULL if it is absent. A series is brought up to date only when it is wanted. */
static struct series *series_at(const struct baseline *baseline, struct suspect suspect)
{
    struct series *series = map_get_pointer(&baseline->series, suspect_key(suspect));
    if (series)
        series_pad(series, baseline->count);
    return series;
}

static struct series copy_of(const struct baseline *baseline, struct suspect suspect)
{
    const struct series *series = series_at(baseline, suspect);
    return series ? *series : (struct series){.count = baseline->count};
}

static void drop_idle_series(struct baseline *baseline)
{
    struct map kept = {0};
    map_each (entry, &baseline->series) {
        if (series_mean(series_at(baseline, suspect_of(entry->key))) > 1e-6)
            map_set(&kept, entry->key, entry->value);
        else
            free(map_pointer(entry->value));
    }
    map_free(&baseline->series);
    baseline->series = kept;
}

void baseline_learn(struct baseline *baseline, const struct digest *digest)
{
    map_each (entry, &digest->times) {
        struct suspect suspect = suspect_of(entry->key);
        bool is_new = !map_get(&baseline->series, entry->key);
        if (is_new && baseline->series.count == MOST_SERIES)
            continue;
        if (is_new)
            map_set_pointer(&baseline->series, entry->key, NEW(struct series));
        series_add(series_at(baseline, suspect), to_root(baseline, digest_load(digest, suspect)));
    }
    baseline->starts[baseline->count++ % SERIES_LENGTH] = digest->tick.start;
    if (baseline->count % SERIES_LENGTH == 0)
        drop_idle_series(baseline);
}

void baseline_forget(struct baseline *baseline)
{
    map_each (entry, &baseline->series)
        free(map_pointer(entry->value));
    map_free(&baseline->series);
    baseline->count = 0;
}

double baseline_usual(const struct baseline *baseline, struct suspect suspect)
{
    const struct series *series = series_at(baseline, suspect);
    return series ? to_load(baseline, series_mean(series)) : 0;
}

bool baseline_refit(struct baseline *baseline, struct suspect suspect)
{
    struct series *series = series_at(baseline, suspect);
    return series && baseline->criteria->rule == RULE_ARIMA && series_refit(series);
}

static struct outlook outlook_for(const struct baseline *baseline, struct suspect suspect,
                                  size_t span)
{
    struct series series = copy_of(baseline, suspect);
    struct outlook outlook = series_outlook(&series, baseline->criteria->rule,
                                            MIN(span, LONGEST_SPAN), least_noise[suspect.activity]);
    outlook.value = fmax(outlook.value, 0);
    return outlook;
}

struct assessment baseline_assess(const struct baseline *baseline, struct suspect suspect,
                                  struct stretch stretch)
{
    struct outlook outlook = outlook_for(baseline, suspect, stretch.count);
    struct suspect idlers = {suspect.function, suspect.component, ACTIVITY_IDLE};
    double sum = 0;
    for (size_t i = 0; i < stretch.count; i++)
        sum += to_root(baseline, digest_load(&stretch.digests[i], suspect));
    return (struct assessment){
        .suspect = suspect,
        .load = stretch_load(stretch, suspect),
        .forecast = to_load(baseline, outlook.value),
        .idle = suspect.activity == ACTIVITY_BLOCKED ? baseline_usual(baseline, idlers) : 0,
        .score = (sum / (double)stretch.count - outlook.value) / outlook.spread,
    };
}

bool assessment_matters(const struct assessment *assessment)
{
    return assessment->load >= fmax(assessment->forecast + LEAST_RISE,
                                    (assessment->forecast + assessment->idle) * LEAST_FACTOR);
}

static struct plot_point point_of(const struct baseline *baseline, uint64_t time, double load,
                                  struct outlook outlook, double beta)
{
    return (struct plot_point){time, load, to_load(baseline, outlook.value),
                               to_load(baseline, outlook.value + beta * outlook.spread)};
}

void baseline_plot_past(const struct baseline *baseline, struct suspect suspect, double beta,
                        point_list *out)
{
    struct series series = copy_of(baseline, suspect);
    float values[SERIES_LENGTH];
    size_t count = series_unroll(&series, values);
    for (size_t i = count - MIN(count, PLOTTED_PAST); i < count; i++) {
        struct outlook outlook =
            series_hindsight(&series, baseline->criteria->rule, values, MAX(i, SERIES_LEAST),
                             LONGEST_SPAN, least_noise[suspect.activity]);
        uint64_t time = baseline->starts[(baseline->count - count + i) % SERIES_LENGTH];
        vec_push(out, point_of(baseline, time, to_load(baseline, values[i]), outlook, beta));
    }
}

void baseline_plot(const struct baseline *baseline, struct suspect suspect, double beta,
                   const struct digest *digest, point_list *out)
{
    vec_push(out, point_of(baseline, digest->tick.start, digest_load(digest, suspect),
                           outlook_for(baseline, suspect, LONGEST_SPAN), beta));
}
