/* What the judge has to say. */
#pragma once

#include "judge/baseline.h"
#include "judge/stress.h"

enum outcome {
    OUTCOME_OPEN,
    OUTCOME_SETTLED,
    OUTCOME_ADOPTED, /* it lasted, and is what is usual now */
};

struct finding {
    struct assessment assessment; /* of the culprit; with no suspect, only gauges have moved */
    double rank;                  /* the score of the candidate that led to it */
    double beta;
    double confidence; /* that an hour of calm has no such score */
    struct range time;
    uint64_t named_at;
    enum outcome outcome;

    uint32_t stack;           /* the frame that had most of its time */
    enum component component; /* in which more of its time was than elsewhere, if any */
    struct gauge_move gauges[GAUGES];
    point_list plot;
};

typedef VEC(struct finding) finding_list;

void finding_list_clear(finding_list *list);
void finding_list_free(finding_list *list);

/* The best first, and no more than so many. */
void finding_list_rank(finding_list *list, size_t most);

static inline bool finding_has_suspect(const struct finding *finding)
{
    return finding->assessment.suspect.function || finding->assessment.suspect.component;
}

/* Untrusted text, which the caller frees; NULL with no suspect. */
char *finding_culprit(const struct journal *journal, const struct finding *finding);

/* NULL for a component, and if the run itself did not blame the function then. */
const struct journal_sighting *finding_sighting(const struct journal *journal,
                                                const struct finding *finding);

bool finding_led_to(const struct finding *finding, const struct journal_look *look);
