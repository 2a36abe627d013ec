#include "cli/findings.h"

void findings_drop(struct findings *findings)
{
    judge_drop(&findings->judge);
    journal_free(&findings->journal);
}

struct criteria criteria_revised(struct criteria criteria, struct second_thoughts thoughts)
{
    if (thoughts.rule >= 0)
        criteria.rule = (enum rule)thoughts.rule;
    if (thoughts.false_alarms >= 0) {
        criteria.false_alarms = thoughts.false_alarms;
        criteria.beta = 0;
    }
    if (thoughts.beta >= 0)
        criteria.beta = thoughts.beta;
    if (thoughts.top >= 0)
        criteria.top = thoughts.top;
    return criteria;
}

struct replaying {
    struct findings *findings;
    struct second_thoughts thoughts;
};

static void revise(const struct replaying *replaying)
{
    struct findings *findings = replaying->findings;
    findings->criteria = criteria_revised(findings->journal.settings.criteria, replaying->thoughts);
}

static void replay_tick(void *context, const struct journal_tick *tick)
{
    const struct replaying *replaying = context;
    revise(replaying);
    judge_tick(replaying->findings->judge, tick);
}

struct error *findings_replay(const struct trace *trace, struct second_thoughts thoughts,
                              struct findings *out)
{
    const char *path = trace->file.path;
    if (!trace->has_journal)
        return advise(fail("%s has nothing to replay", path), "give a trace of `perch adapt`");
    struct replaying replaying = {out, thoughts};
    out->judge = judge_new(&out->journal, &out->criteria);
    out->recording = trace->catalog.recording;
    out->cost = trace->catalog.cost;
    bool is_sound = journal_read(&out->journal, trace,
                                 &(struct journal_visitor){replay_tick, NULL, &replaying});
    if (!out->journal.settings.interval)
        return advise(fail("%s is damaged at its start", path), "use another copy");
    if (!is_sound)
        cli_warn("%s is damaged, and was read up to there; for the rest, use another copy", path);
    reading_warn(trace, &(struct scan_totals){0});
    revise(&replaying);
    out->is_complete = is_sound && trace->state == CHUNK_SOUND;
    out->verdict = judge_conclude(out->judge);
    return NULL;
}

double findings_seconds(const struct findings *findings, uint64_t time)
{
    return (double)(int64_t)(time - findings->recording.time) / (double)SECOND;
}

double findings_cost(const struct findings *findings)
{
    const struct trace_cost *cost = &findings->cost;
    return (double)(cost->recorder_cpu + cost->in_target) / (double)MAX(cost->target_cpu, 1U);
}
