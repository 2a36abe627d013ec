#include "judge/blame.h"

#include <math.h>

#define MOST_OF_IT 0.6
#define GOOD_PART 0.25
#define LEAST_CANDIDATE_RISE 0.02 /* threads */

enum {
    LEAST_CANDIDATES = 8,
    MOST_CANDIDATES = 256,
    MOST_CULPRITS = 3,
};

static int compare_scores(const void *first, const void *second)
{
    const struct assessment *a = first;
    const struct assessment *b = second;
    return ORDER(b->score, a->score) ?: ORDER(suspect_key(a->suspect), suspect_key(b->suspect));
}

/* They are ranked by the rise of the root, so that a large load's noise does not crowd them out. */
assessment_list blame_candidates(const struct baseline *baseline, struct stretch stretch)
{
    AUTO(map_free) struct map times = {0};
    for (size_t i = 0; i < stretch.count; i++)
        map_each (entry, &stretch.digests[i].times)
            map_set(&times, entry->key, map_get(&times, entry->key) + entry->value);

    assessment_list list = {0};
    double length = (double)stretch_length(stretch);
    map_each (entry, &times) {
        struct suspect suspect = suspect_of(entry->key);
        double load = (double)entry->value / length;
        if (load < LEAST_CANDIDATE_RISE || suspect.activity == ACTIVITY_IDLE)
            continue;
        double usual = baseline_usual(baseline, suspect);
        if (load - usual >= LEAST_CANDIDATE_RISE)
            vec_push(&list, (struct assessment){suspect, .score = sqrt(load) - sqrt(usual)});
    }
    vec_sort(&list, compare_scores);
    size_t top = (size_t)ceil(baseline->criteria->top * (double)times.count);
    list.count = MIN(list.count, MIN(MAX(top, LEAST_CANDIDATES), MOST_CANDIDATES));
    vec_each (candidate, &list)
        *candidate = baseline_assess(baseline, candidate->suspect, stretch);
    vec_sort(&list, compare_scores);
    return list;
}

struct inquiry {
    const struct baseline *baseline;
    const struct journal *journal;
    struct stretch stretch;
    double length;
    sample_list unexplained;
    uint64_t by_component[COMPONENTS]; /* the time of the latest culprit */
};

static double unexplained_load(const struct inquiry *inquiry, struct suspect suspect)
{
    uint64_t time = 0;
    vec_each (sample, &inquiry->unexplained)
        time += sample_involves(inquiry->journal, sample, suspect) ? sample->time : 0;
    return (double)time / inquiry->length;
}

/* A function on the stacks that involve some suspect. */
struct relative {
    uint32_t function;
    double time;
    double height; /* frames above the innermost, times the time */
    const struct journal_sample *latest;
};

typedef VEC(struct relative) relative_list;

static relative_list relatives_of(const struct inquiry *inquiry, struct suspect suspect)
{
    AUTO(map_free) struct map places = {0};
    relative_list relatives = {0};
    vec_each (sample, &inquiry->unexplained) {
        if (!sample_involves(inquiry->journal, sample, suspect))
            continue;
        unsigned height = 0;
        each_frame (frame, inquiry->journal, sample->frame) {
            if (!map_get(&places, frame->function)) {
                vec_push(&relatives, (struct relative){.function = frame->function});
                map_set(&places, frame->function, relatives.count);
            }
            struct relative *relative = &relatives.items[map_get(&places, frame->function) - 1];
            double time = relative->latest == sample ? 0 : (double)sample->time;
            relative->time += time;
            relative->height += time * height++;
            relative->latest = sample;
        }
    }
    return relatives;
}

static int familiarity(const struct journal_function *function, bool minds_names)
{
    return (function->is_system ? 0 : 2) + (minds_names && function->is_named);
}

/* The innermost of the most familiar that have risen by so much; failing that, the candidate. */
static struct assessment innermost(const struct inquiry *inquiry, struct assessment candidate,
                                   double rise, bool minds_names)
{
    relative_list relatives = relatives_of(inquiry, candidate.suspect);
    struct assessment culprit = candidate;
    int best_familiarity = -1;
    double least_height = INFINITY;
    vec_each (relative, &relatives) {
        int known =
            familiarity(journal_function(inquiry->journal, relative->function), minds_names);
        double height = relative->height / relative->time;
        if (relative->time / inquiry->length < rise || known < best_familiarity ||
            (known == best_familiarity && height >= least_height))
            continue;
        struct suspect suspect = {relative->function, 0, candidate.suspect.activity};
        struct assessment own = baseline_assess(inquiry->baseline, suspect, inquiry->stretch);
        if (own.load - own.forecast < rise || !assessment_matters(&own))
            continue;
        culprit = own;
        best_familiarity = known;
        least_height = height;
    }
    vec_free(&relatives);
    return culprit;
}

/* In a stripped program, the only name above the fault may be that of a dispatcher, which is busy
 * anyway. Then a new function that has a good part of the rise says more. */
static struct assessment narrow_down(const struct inquiry *inquiry, struct assessment candidate,
                                     double rise)
{
    struct assessment whole = innermost(inquiry, candidate, MOST_OF_IT * rise, true);
    if (whole.forecast < LEAST_CANDIDATE_RISE ||
        innermost(inquiry, candidate, MOST_OF_IT * rise, false).suspect.function ==
            whole.suspect.function)
        return whole;
    struct assessment part = innermost(inquiry, whole, GOOD_PART * rise, true);
    return part.forecast < LEAST_CANDIDATE_RISE / 2 ? part : whole;
}

/* Also sets its samples aside. */
static struct finding explain(struct inquiry *inquiry, struct assessment culprit, double rank)
{
    struct finding finding = {.assessment = culprit, .rank = rank};
    AUTO(map_free) struct map by_frame = {0};
    uint64_t *by_component = memset(inquiry->by_component, 0, sizeof inquiry->by_component);
    vec_each (sample, &inquiry->unexplained) {
        if (!sample->time || !sample_involves(inquiry->journal, sample, culprit.suspect))
            continue;
        map_set(&by_frame, sample->frame, map_get(&by_frame, sample->frame) + sample->time);
        if (map_get(&by_frame, sample->frame) > map_get(&by_frame, finding.stack))
            finding.stack = sample->frame;
        by_component[sample->component] += sample->time;
        sample->time = 0;
    }
    for (enum component component = 0; component < COMPONENTS; component++)
        if (by_component[component] > by_component[finding.component])
            finding.component = component;
    return finding;
}

/* Of two activities in one component, the first speaks for both. */
static void add_component(const struct finding *finding, size_t first, finding_list *out)
{
    for (size_t i = first; i < out->count; i++)
        if (out->items[i].assessment.suspect.component == finding->assessment.suspect.component)
            return;
    vec_push(out, *finding);
}

/* A component ranks with the function if that has spent most time in it, or a good part of its time
 * and far more than is usual. */
static void add_function(const struct inquiry *inquiry, struct finding function, size_t first,
                         finding_list *out)
{
    vec_push(out, function);
    for (enum component component = COMPONENT_NONE + 1; component < COMPONENTS; component++) {
        struct suspect suspect = {0, (uint8_t)component, function.assessment.suspect.activity};
        double load = (double)inquiry->by_component[component] / inquiry->length;
        struct finding finding = function;
        finding.component = component;
        finding.assessment = baseline_assess(inquiry->baseline, suspect, inquiry->stretch);
        if (component == function.component || (load >= GOOD_PART * function.assessment.load &&
                                                assessment_matters(&finding.assessment)))
            add_component(&finding, first, out);
    }
}

static int compare_samples(const void *first, const void *second)
{
    const struct journal_sample *a = first;
    const struct journal_sample *b = second;
    return ORDER(a->frame, b->frame)
               ?: ORDER(a->activity, b->activity) ?: ORDER(a->component, b->component);
}

static sample_list merged_samples(struct stretch stretch)
{
    sample_list samples = {0};
    for (size_t i = 0; i < stretch.count; i++)
        vec_each (sample, &stretch.digests[i].tick.samples)
            vec_push(&samples, *sample);
    vec_sort(&samples, compare_samples);
    size_t count = 0;
    vec_each (sample, &samples) {
        if (count && !compare_samples(sample, &samples.items[count - 1]))
            samples.items[count - 1].time += sample->time;
        else
            samples.items[count++] = *sample;
    }
    samples.count = count;
    return samples;
}

void blame(const struct baseline *baseline, struct stretch stretch, double least_score,
           finding_list *out)
{
    struct inquiry inquiry = {baseline, baseline->journal, stretch, (double)stretch_length(stretch),
                              .unexplained = merged_samples(stretch)};
    assessment_list candidates = blame_candidates(baseline, stretch);
    size_t first = out->count;
    size_t culprits = 0;
    while (candidates.count && vec_last(&candidates)->score < least_score)
        candidates.count--;
    vec_each (candidate, &candidates) {
        if (culprits == MOST_CULPRITS)
            break;
        struct assessment rest = *candidate;
        rest.load = unexplained_load(&inquiry, rest.suspect);
        double rise = rest.load - rest.forecast;
        if (!assessment_matters(&rest) || rise < MOST_OF_IT * (candidate->load - rest.forecast))
            continue;
        struct assessment culprit = narrow_down(&inquiry, *candidate, rise);
        if (culprit.suspect.function)
            add_function(&inquiry, explain(&inquiry, culprit, candidate->score), first, out);
        culprits += culprit.suspect.function != 0;
    }
    vec_each (candidate, &candidates) {
        if (candidate->suspect.function || !assessment_matters(candidate))
            continue;
        struct finding finding = explain(&inquiry, *candidate, candidate->score);
        finding.component = candidate->suspect.component;
        add_component(&finding, first, out);
    }
    vec_free(&candidates);
    vec_free(&inquiry.unexplained);
}
