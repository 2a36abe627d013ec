/* Ticks go in, and findings come out. The same ticks and criteria always give the same findings.
 *
 * A tick with stacks waits a while before the baseline learns it, so that a fault that is slow to
 * show is not learned as usual. When a candidate's score over the last of those ticks reaches beta,
 * an episode begins. Its ticks are not learned. It ends when its culprits have settled, or when it
 * has lasted so long that the baseline had better be learned anew. */
#pragma once

#include "judge/finding.h"

struct judge;

/* Both must outlive the judge. */
struct judge *judge_new(const struct journal *journal, const struct criteria *criteria);
void judge_drop(struct judge **judge);

void judge_tick(struct judge *judge, const struct journal_tick *tick);

/* Whether it has a reason to want the stacks of the next tick. */
bool judge_is_curious(const struct judge *judge);

/* Those of the episode that is under way, the best first; none if all is calm. */
const finding_list *judge_episode(const struct judge *judge);

struct verdict {
    finding_list findings; /* both ranked */
    finding_list unsure;   /* weak signals */
    double beta;           /* as it stands */
    uint64_t watched;      /* nanoseconds */
    uint64_t sampled;      /* of those, with stacks */
    uint64_t judged;       /* and with a baseline */
    uint64_t samples;
};

/* After the last tick. */
const struct verdict *judge_conclude(struct judge *judge);
