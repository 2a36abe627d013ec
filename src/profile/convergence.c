#include "profile/convergence.h"

#include "profile/scale.h"

#include <math.h>

enum {
    MIN_PARTS = 4
};

/* The mean size of a normal error, in standard deviations: the root of 2 / pi. */
#define MEAN_DEVIATION 0.7979

/* An edge that only one part has stands also for those that no part has. Its expected error, as a
 * multiple of its count, runs from 1 to 2 as such edges get rarer. */
#define LONE_ERROR 1.5

struct sample {
    double weights[PARTS]; /* each part's share of the branches */
    double parts;          /* how many have any */
    double unseen;         /* the share of the time that was not recorded */
};

bool convergence_compares_windows(const struct catalog *catalog)
{
    return catalog->recording.window || catalog->recording.budget || catalog->windows > 1;
}

static double expected_error(const struct sample *sample, const struct parts *edge)
{
    double count = (double)parts_total(edge);
    double squares = 0;
    size_t parts = 0;
    for (size_t i = 0; i < PARTS; i++) {
        /* How far the count would move if it were scaled up from the other parts alone. */
        double weight = sample->weights[i];
        double shift = ((double)edge->counts[i] - count * weight) / (1 - weight);
        squares += shift * shift;
        parts += edge->counts[i] > 0;
    }
    if (parts == 1)
        return LONE_ERROR * count * sample->unseen;
    return MEAN_DEVIATION * sqrt(squares * (sample->parts - 1) / sample->parts * sample->unseen);
}

double convergence_estimate(const struct trace *trace, const struct scan_totals *totals,
                            const struct ledger *ledger)
{
    struct parts all = {0};
    vec_each (edge, &ledger->edges)
        parts_add(&all, &edge->parts);
    double branches = (double)parts_total(&all);
    if (branches == 0)
        return NAN;

    struct sample sample = {.unseen = 1 - scale_recorded_share(trace, totals)};
    if (sample.unseen == 0)
        return 1;
    for (size_t i = 0; i < PARTS; i++) {
        sample.weights[i] = (double)all.counts[i] / branches;
        sample.parts += all.counts[i] > 0;
    }
    if (sample.parts < MIN_PARTS)
        return NAN;

    /* A sum of whole numbers does not depend on the order of the edges. */
    const double unit = 0x1p-48;
    uint64_t error = 0;
    vec_each (edge, &ledger->edges)
        error += (uint64_t)(fmin(2, expected_error(&sample, &edge->parts) / branches) / unit);
    return fmax(0, 1 - (double)error * unit / 2);
}
