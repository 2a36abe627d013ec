#include "judge/judge.h"

#include "judge/blame.h"
#include "judge/threshold.h"

#include <math.h>

/* Of beta. */
#define UNSURE 0.8
#define SUSPICIOUS 0.6

#define LOUD 2.0 /* the score of one tick in which a culprit is still at it */
#define LONGEST_EPISODE (30 * SECOND)

enum {
    MOST_FINDINGS = 1000,
    MOST_CULPRITS = 8, /* of an episode */
    MOST_EPISODE_TICKS = 128,
    CURIOUS_TICKS = 6,  /* after stress */
    STRESSED_TICKS = 4, /* in a row, before stress alone is worth a word */
    REFIT_PERIOD = 4,
    BLAME_PERIOD = 4, /* in an episode that is no longer young */
};

typedef VEC(struct digest) digest_list;

struct judge {
    const struct criteria *criteria;
    struct baseline baseline;
    struct threshold threshold;
    struct stress stress;
    struct verdict verdict;
    uint64_t now;
    uint64_t ticks;
    unsigned curiosity; /* in ticks */

    /* Ticks that are neither learned nor in the episode, and the highest score at each. */
    digest_list waiting;
    double scores[LONGEST_SPAN + 1];

    digest_list episode;
    size_t blamed; /* of those */
    finding_list culprits;

    struct finding stressed; /* while the gauges are off, and nothing explains it */
    unsigned stressed_ticks;
};

struct judge *judge_new(const struct journal *journal, const struct criteria *criteria)
{
    struct judge *judge = NEW(struct judge);
    judge->criteria = criteria;
    judge->baseline = (struct baseline){.journal = journal, .criteria = criteria};
    return judge;
}

static void clear(digest_list *digests)
{
    vec_each (digest, digests)
        digest_free(digest);
    vec_free(digests);
}

void judge_drop(struct judge **judge)
{
    if (!*judge)
        return;
    baseline_forget(&(*judge)->baseline);
    clear(&(*judge)->waiting);
    clear(&(*judge)->episode);
    finding_list_free(&(*judge)->culprits);
    finding_list_free(&(*judge)->verdict.findings);
    finding_list_free(&(*judge)->verdict.unsure);
    free(TAKE(*judge));
}

static double beta_of(const struct judge *judge)
{
    const struct criteria *criteria = judge->criteria;
    return criteria->beta > 0 ? criteria->beta
                              : threshold_for(&judge->threshold, criteria->false_alarms);
}

static struct stretch last_of(const digest_list *digests, size_t count)
{
    return (struct stretch){digests->items + digests->count - count, count};
}

static struct range time_of(struct stretch stretch)
{
    const struct journal_tick *last = &stretch.digests[stretch.count - 1].tick;
    return (struct range){stretch.digests->tick.start, last->start + last->length};
}

/* Adds what blame does not know. */
static void complete(const struct judge *judge, struct stretch stretch, struct finding *finding)
{
    finding->beta = beta_of(judge);
    finding->confidence = exp(-threshold_rate(&judge->threshold, finding->rank));
    finding->time = time_of(stretch);
    finding->named_at = judge->now;
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        double sum = 0;
        for (size_t i = 0; i < stretch.count; i++)
            sum += gauge_reading(&stretch.digests[i].tick, gauge);
        finding->gauges[gauge] =
            stress_move(&judge->stress, judge->criteria->rule, gauge, sum / (double)stretch.count);
    }
}

static void keep(finding_list *list, struct finding finding)
{
    vec_push(list, finding);
    if (list->count == 2 * MOST_FINDINGS)
        finding_list_rank(list, MOST_FINDINGS);
}

static bool is_same_suspect(const struct finding *a, const struct finding *b)
{
    return suspect_key(a->assessment.suspect) == suspect_key(b->assessment.suspect);
}

static bool is_superseded(const struct judge *judge, const struct finding *earlier,
                          const finding_list *culprits)
{
    struct suspect suspect = earlier->assessment.suspect;
    struct journal_sample typical = {earlier->stack, suspect.activity, earlier->component, 0};
    vec_each (finding, culprits)
        if (is_same_suspect(earlier, finding) ||
            (suspect.function && finding->assessment.suspect.function &&
             sample_involves(judge->baseline.journal, &typical, finding->assessment.suspect)))
            return true;
    return false;
}

/* More ticks give a better answer. But they also thin out a brief fault, whose finding stays. */
static void blame_episode(struct judge *judge)
{
    struct stretch stretch = last_of(&judge->episode, judge->episode.count);
    finding_list culprits = {0};
    judge->blamed = stretch.count;
    blame(&judge->baseline, stretch, beta_of(judge), &culprits);
    vec_each (finding, &culprits) {
        complete(judge, stretch, finding);
        vec_each (earlier, &judge->culprits)
            if (is_same_suspect(earlier, finding))
                finding->named_at = earlier->named_at;
    }
    vec_each (earlier, &judge->culprits)
        if (!is_superseded(judge, earlier, &culprits))
            vec_push(&culprits, *earlier);
    finding_list_rank(&culprits, MOST_CULPRITS);
    finding_list_free(&judge->culprits);
    judge->culprits = culprits;
}

static void learn_oldest(struct judge *judge)
{
    digest_list *waiting = &judge->waiting;
    if (baseline_is_ready(&judge->baseline))
        threshold_learn(&judge->threshold, judge->scores[0]);
    baseline_learn(&judge->baseline, waiting->items);
    digest_free(waiting->items);
    waiting->count--;
    memmove(waiting->items, waiting->items + 1, waiting->count * sizeof(struct digest));
    memmove(judge->scores, judge->scores + 1, waiting->count * sizeof(double));
}

/* The candidate that comes nearest to an alarm, over the last one, two, four or more ticks. */
struct alarm {
    double score; /* of those that matter */
    struct suspect suspect;
    size_t span;
    double highest; /* of all */
};

/* It begins with the first loud tick, and the one before that is not trusted. What was unsure since
 * then is part of it. */
static void begin_episode(struct judge *judge, struct alarm alarm)
{
    digest_list *waiting = &judge->waiting;
    size_t span = alarm.span;
    for (; span > 1; span--) {
        struct stretch first = {last_of(waiting, span).digests, 1};
        if (baseline_assess(&judge->baseline, alarm.suspect, first).score >= LOUD / 2)
            break;
    }
    for (size_t i = waiting->count - span; i < waiting->count; i++)
        vec_push(&judge->episode, waiting->items[i]);
    waiting->count -= span;
    blame_episode(judge);
    while (waiting->count > 1)
        learn_oldest(judge);
    clear(waiting);

    finding_list *unsure = &judge->verdict.unsure;
    while (unsure->count && vec_last(unsure)->time.end >= judge->episode.items->tick.start)
        unsure->count--;
}

static void end_episode(struct judge *judge, enum outcome outcome)
{
    if (judge->blamed < judge->episode.count)
        blame_episode(judge);
    uint64_t end = time_of(last_of(&judge->episode, 1)).end;
    vec_each (finding, &judge->culprits) {
        struct suspect suspect = finding->assessment.suspect;
        finding->outcome = finding->time.end == end ? outcome : OUTCOME_SETTLED;
        baseline_plot_past(&judge->baseline, suspect, finding->beta, &finding->plot);
        vec_each (digest, &judge->episode)
            baseline_plot(&judge->baseline, suspect, finding->beta, digest, &finding->plot);
        vec_each (digest, &judge->waiting)
            baseline_plot(&judge->baseline, suspect, finding->beta, digest, &finding->plot);
        keep(&judge->verdict.findings, *finding);
    }
    judge->culprits.count = 0;
    clear(&judge->episode);
    if (outcome != OUTCOME_ADOPTED)
        return;
    clear(&judge->waiting);
    baseline_forget(&judge->baseline);
    judge->stress = (struct stress){0};
}

static struct alarm look_for_alarm(struct judge *judge)
{
    struct alarm alarm = {0};
    bool may_refit = judge->ticks++ % REFIT_PERIOD == 0;
    for (size_t span = 1; span <= judge->waiting.count; span *= 2) {
        assessment_list candidates =
            blame_candidates(&judge->baseline, last_of(&judge->waiting, span));
        vec_each (candidate, &candidates) {
            alarm.highest = fmax(alarm.highest, candidate->score);
            if (candidate->score > alarm.score && assessment_matters(candidate))
                alarm = (struct alarm){candidate->score, candidate->suspect, span, alarm.highest};
            may_refit = may_refit && !baseline_refit(&judge->baseline, candidate->suspect);
        }
        vec_free(&candidates);
    }
    return alarm;
}

static bool is_still_loud(const struct judge *judge)
{
    vec_each (finding, &judge->culprits) {
        struct assessment now = baseline_assess(&judge->baseline, finding->assessment.suspect,
                                                last_of(&judge->waiting, 1));
        if (now.score >= LOUD && assessment_matters(&now))
            return true;
    }
    return false;
}

/* Quiet ticks between loud ones are left out, so that they do not thin out what comes in bursts. */
static void continue_episode(struct judge *judge, struct alarm alarm)
{
    digest_list *episode = &judge->episode;
    if (!is_still_loud(judge) && !(alarm.span == 1 && alarm.score >= beta_of(judge))) {
        if (judge->waiting.count == LONGEST_SPAN)
            end_episode(judge, OUTCOME_SETTLED);
        return;
    }
    vec_push(episode, *vec_last(&judge->waiting));
    judge->waiting.count--;
    clear(&judge->waiting);
    if (episode->count <= LONGEST_SPAN || episode->count % BLAME_PERIOD == 0)
        blame_episode(judge);
    if (judge->now - episode->items->tick.start >= LONGEST_EPISODE ||
        episode->count == MOST_EPISODE_TICKS)
        end_episode(judge, OUTCOME_ADOPTED);
}

/* Of weak signals that overlap, only the strongest is kept. */
static void add_unsure(struct judge *judge, struct finding finding)
{
    finding_list *unsure = &judge->verdict.unsure;
    finding.outcome = OUTCOME_SETTLED;
    if (!unsure->count || vec_last(unsure)->time.end < finding.time.start)
        keep(unsure, finding);
    else if (finding_has_suspect(&finding) && finding.rank > vec_last(unsure)->rank)
        *vec_last(unsure) = finding;
}

static void note_weak_signal(struct judge *judge, struct alarm alarm)
{
    AUTO(finding_list_free) finding_list suspects = {0};
    struct stretch stretch = last_of(&judge->waiting, alarm.span);
    blame(&judge->baseline, stretch, UNSURE * beta_of(judge), &suspects);
    if (!suspects.count)
        return;
    complete(judge, stretch, suspects.items);
    add_unsure(judge, *suspects.items);
}

static void judge_stacks(struct judge *judge, const struct journal_tick *tick)
{
    vec_push(&judge->waiting, digest_of(judge->baseline.journal, tick));
    judge->verdict.sampled += tick->length;
    judge->verdict.samples += tick->samples.count;
    if (!baseline_is_ready(&judge->baseline) || judge->waiting.count > LONGEST_SPAN)
        learn_oldest(judge);
    if (!judge->waiting.count)
        return;

    struct alarm alarm = look_for_alarm(judge);
    double beta = beta_of(judge);
    judge->verdict.judged += tick->length;
    judge->scores[judge->waiting.count - 1] = alarm.highest;
    if (alarm.score >= SUSPICIOUS * beta)
        judge->curiosity = MAX(judge->curiosity, 2U);
    if (judge->episode.count)
        continue_episode(judge, alarm);
    else if (alarm.score >= beta)
        begin_episode(judge, alarm);
    else if (alarm.score >= UNSURE * beta)
        note_weak_signal(judge, alarm);
}

static void end_stress(struct judge *judge)
{
    if (judge->stressed_ticks >= STRESSED_TICKS && !judge->episode.count)
        add_unsure(judge, judge->stressed);
    judge->stressed_ticks = 0;
}

/* Stress is not learned for as long as it may yet begin an episode. */
static void judge_gauges(struct judge *judge, const struct journal_tick *tick)
{
    double score = stress_score(&judge->stress, judge->criteria->rule, tick);
    if (score < STRESS_LIMIT || judge->episode.count) {
        end_stress(judge);
    } else if (judge->stressed_ticks++) {
        judge->stressed.time.end = judge->now;
    } else {
        judge->stressed = (struct finding){.assessment.score = score};
        complete(judge, (struct stretch){&(struct digest){.tick = *tick}, 1}, &judge->stressed);
    }
    if (judge->stressed_ticks)
        judge->curiosity = CURIOUS_TICKS;
    if (!judge->episode.count && (!judge->stressed_ticks || judge->stressed_ticks > LONGEST_SPAN))
        stress_learn(&judge->stress, tick);
}

void judge_tick(struct judge *judge, const struct journal_tick *tick)
{
    judge->now = tick->start + tick->length;
    judge->verdict.watched += tick->length;
    if (tick->attention == ATTENTION_INTRUSIVE)
        return;
    judge->curiosity -= judge->curiosity > 0;
    if (tick->attention == ATTENTION_STACKS)
        judge_stacks(judge, tick);
    judge_gauges(judge, tick);
}

bool judge_is_curious(const struct judge *judge)
{
    return judge->curiosity || judge->episode.count || judge->baseline.count < 2 * SERIES_LEAST;
}

const finding_list *judge_episode(const struct judge *judge)
{
    return &judge->culprits;
}

const struct verdict *judge_conclude(struct judge *judge)
{
    end_stress(judge);
    if (judge->episode.count)
        end_episode(judge, OUTCOME_OPEN);
    finding_list_rank(&judge->verdict.findings, MOST_FINDINGS);
    finding_list_rank(&judge->verdict.unsure, MOST_FINDINGS);
    judge->verdict.beta = beta_of(judge);
    return &judge->verdict;
}
