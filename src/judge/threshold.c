#include "judge/threshold.h"

#include "judge/journal.h"

#include <math.h>

#define TAIL 0.1
#define TAIL_TICKS_AN_HOUR (TAIL * 3600 * (double)SECOND / (double)TICK_LENGTH)

/* What is typical counts as much as so many ticks. */
#define TYPICAL_START 3.0
#define TYPICAL_SCALE 0.55
#define TYPICAL_WEIGHT 256.0

enum {
    REFIT_PERIOD = 32
};

static int compare_descending(const void *a, const void *b)
{
    return ORDER(*(const float *)b, *(const float *)a);
}

void threshold_learn(struct threshold *threshold, double score)
{
    threshold->scores[threshold->count++ % THRESHOLD_MEMORY] = (float)score;
    if (threshold->count % REFIT_PERIOD)
        return;
    float sorted[THRESHOLD_MEMORY];
    size_t count = MIN(threshold->count, (uint64_t)THRESHOLD_MEMORY);
    size_t in_tail = (size_t)(TAIL * (double)count);
    qsort(memcpy(sorted, threshold->scores, sizeof sorted), count, sizeof(float),
          compare_descending);
    threshold->weight = (double)count;
    threshold->start = sorted[in_tail];
    threshold->scale = 0;
    for (size_t i = 0; i < in_tail; i++)
        threshold->scale += (sorted[i] - threshold->start) / (double)in_tail;
}

static double blend(const struct threshold *threshold, double learned, double typical)
{
    return (threshold->weight * learned + TYPICAL_WEIGHT * typical) /
           (threshold->weight + TYPICAL_WEIGHT);
}

double threshold_rate(const struct threshold *threshold, double score)
{
    return TAIL_TICKS_AN_HOUR * exp((blend(threshold, threshold->start, TYPICAL_START) - score) /
                                    blend(threshold, threshold->scale, TYPICAL_SCALE));
}

double threshold_for(const struct threshold *threshold, double rate)
{
    return blend(threshold, threshold->start, TYPICAL_START) +
           blend(threshold, threshold->scale, TYPICAL_SCALE) * log(TAIL_TICKS_AN_HOUR / rate);
}
