/* The findings of `perch adapt`, as it ends or from its trace, in every form that they are shown.
 */
#pragma once

#include "cli/reading.h"
#include "judge/judge.h"

#include <stdio.h>

enum {
    FINDING_LOOKS = 16 /* at most, are shown with one */
};

/* It must not move. All zero is empty. */
struct findings {
    struct journal journal;
    struct criteria criteria;
    struct judge *judge;
    const struct verdict *verdict;
    struct trace_recording recording;
    struct trace_cost cost;
    bool is_complete;
};

void findings_drop(struct findings *findings);

/* Changes to criteria. Those that are not given are negative, and beta is 0 to learn it. */
struct second_thoughts {
    int rule;
    double beta;
    double false_alarms;
    double top;
};

#define NO_SECOND_THOUGHTS ((struct second_thoughts){-1, -1, -1, -1})

struct criteria criteria_revised(struct criteria criteria, struct second_thoughts thoughts);

/* Judges the trace's journal anew. The trace must outlive the findings. */
MUST_USE struct error *findings_replay(const struct trace *trace, struct second_thoughts thoughts,
                                       struct findings *out);

/* Since the start. */
double findings_seconds(const struct findings *findings, uint64_t time);

/* A share of the target's CPU time. */
double findings_cost(const struct findings *findings);

/* Lines for people, which may hold untrusted text. */
struct remark {
    const char *label;
    char *text;
};

typedef VEC(struct remark) remark_list;

void remark_list_free(remark_list *list);
remark_list findings_overview(const struct findings *findings);
remark_list findings_evidence(const struct findings *findings, const struct finding *finding);

/* When, and how sure; and a weak signal in one line. The caller frees them. */
char *findings_when(const struct findings *findings, const struct finding *finding);
char *findings_doubt(const struct findings *findings, const struct finding *finding);

/* These show the first `top` findings, or all if that is 0. */
void findings_print(const struct findings *findings, size_t top);
void findings_print_json(const struct findings *findings, size_t top);
void findings_write_html(const struct findings *findings, size_t top, const char *title, FILE *out);

/* In Chrome's JSON, which Perfetto opens. */
void findings_write_timeline(const struct findings *findings, const struct trace *trace, FILE *out);

static inline size_t findings_shown(const finding_list *list, size_t top)
{
    return top ? MIN(top, list->count) : list->count;
}
