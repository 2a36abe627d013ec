#include "cli/findings.h"

#include <math.h>

static json_t *json_of_real(double real)
{
    return isfinite(real) ? json_real(real) : json_null();
}

static json_t *json_of_time(const struct findings *findings, uint64_t time)
{
    return json_of_count((time - MIN(time, findings->recording.time)) / MICROSECOND);
}

static json_t *json_of_owned(char *text)
{
    json_t *string = json_of_text(text);
    free(text);
    return string;
}

static json_t *json_of_look(const struct findings *findings, const struct journal_look *look)
{
    json_t *object = json_object();
    json_put(object, "kind", json_string(look_name(look->kind)));
    json_put(object, "of",
             json_of_text(look->kind == LOOK_KERNEL
                              ? component_name(look->suspect)
                              : journal_function(&findings->journal, look->suspect)->name));
    json_put(object, "start_us", json_of_time(findings, look->time.start));
    json_put(object, "end_us", json_of_time(findings, look->time.end));
    json_put(object, "events", json_of_count(look->events));
    json_put(object, "cost_us", json_of_count(look->cost / MICROSECOND));
    json_put(object, "outcome", json_of_text(look->outcome));
    return object;
}

/* Those that the finding has led to, or all for NULL. */
static json_t *json_of_looks(const struct findings *findings, const struct finding *finding)
{
    json_t *list = json_array();
    vec_each (look, &findings->journal.looks)
        if (!finding || (finding_led_to(finding, look) && json_array_size(list) < FINDING_LOOKS))
            json_array_append_new(list, json_of_look(findings, look));
    return list;
}

static json_t *json_of_stress(const struct finding *finding)
{
    json_t *object = json_object();
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        const struct gauge_move *move = &finding->gauges[gauge];
        if (move->score >= STRESS_LIMIT)
            json_put(object, gauge_kind(gauge)->key,
                     json_pack("{soso}", "value", json_of_real(move->reading), "forecast",
                               json_of_real(move->forecast)));
    }
    return object;
}

static json_t *json_of_evidence(const struct findings *findings, const struct finding *finding)
{
    const struct journal *journal = &findings->journal;
    json_t *stack = json_array();
    each_frame (frame, journal, finding->stack)
        json_array_append_new(stack,
                              json_of_text(journal_function(journal, frame->function)->name));
    json_t *object = json_object();
    json_put(object, "activity", json_string(activity_name(finding->assessment.suspect.activity)));
    json_put(object, "threads", json_of_real(finding->assessment.load));
    json_put(object, "forecast", json_of_real(finding->assessment.forecast));
    json_put(object, "stack", stack);
    json_put(object, "stress", json_of_stress(finding));
    json_put(object, "traced", json_of_looks(findings, finding));
    return object;
}

static json_t *json_of_plot(const struct findings *findings, const point_list *plot)
{
    json_t *list = json_array();
    vec_each (point, plot)
        json_array_append_new(list,
                              json_pack("[oooo]", json_of_time(findings, point->time),
                                        json_of_real(point->load), json_of_real(point->forecast),
                                        json_of_real(point->limit)));
    return list;
}

static json_t *json_of_sighting(const struct journal_sighting *sighting)
{
    return sighting ? json_pack("{sososo}", "pid", json_of_count(sighting->pid), "tid",
                                json_of_count(sighting->tid), "name",
                                json_of_text(sighting->thread_name))
                    : json_null();
}

static json_t *json_of_finding(const struct findings *findings, const struct finding *finding)
{
    static const char *const outcomes[] = {
        [OUTCOME_OPEN] = "open", [OUTCOME_SETTLED] = "settled", [OUTCOME_ADOPTED] = "adopted"};
    uint32_t number = finding->assessment.suspect.function;
    const struct journal_function *function =
        number ? journal_function(&findings->journal, number) : NULL;
    json_t *object = json_object();
    json_put(object, "culprit", json_of_owned(finding_culprit(&findings->journal, finding)));
    json_put(object, "kind", json_string(function ? "function" : "kernel"));
    json_put(object, "module", json_of_text(function ? function->module : NULL));
    json_put(object, "address", function ? json_of_address(function->address) : json_null());
    json_put(object, "thread", json_of_sighting(finding_sighting(&findings->journal, finding)));
    json_put(object, "component", json_of_text(component_name(finding->component)));
    json_put(object, "start_us", json_of_time(findings, finding->time.start));
    json_put(object, "named_us", json_of_time(findings, finding->named_at));
    json_put(object, "end_us", json_of_time(findings, finding->time.end));
    json_put(object, "outcome", json_string(outcomes[finding->outcome]));
    json_put(object, "score", json_of_real(finding->rank));
    json_put(object, "beta", json_of_real(finding->beta));
    json_put(object, "confidence", json_of_real(finding->confidence));
    json_put(object, "evidence", json_of_evidence(findings, finding));
    json_put(object, "series", json_of_plot(findings, &finding->plot));
    return object;
}

static json_t *json_of_doubt(const struct findings *findings, const struct finding *finding)
{
    json_t *object = json_object();
    json_put(object, "suspect", json_of_owned(finding_culprit(&findings->journal, finding)));
    json_put(object, "start_us", json_of_time(findings, finding->time.start));
    json_put(object, "end_us", json_of_time(findings, finding->time.end));
    json_put(
        object, "score",
        json_of_real(finding_has_suspect(finding) ? finding->rank : finding->assessment.score));
    json_put(object, "stress", json_of_stress(finding));
    return object;
}

static json_t *json_of_list(const struct findings *findings, const finding_list *list, size_t top,
                            json_t *(*json_of)(const struct findings *, const struct finding *))
{
    json_t *array = json_array();
    for (size_t i = 0; i < findings_shown(list, top); i++)
        json_array_append_new(array, json_of(findings, &list->items[i]));
    return array;
}

void findings_print_json(const struct findings *findings, size_t top)
{
    const struct verdict *verdict = findings->verdict;
    json_t *notes = json_array();
    vec_each (note, &findings->journal.notes)
        json_array_append_new(notes, json_of_text(*note));

    json_t *root = json_object();
    json_put(root, "complete", json_boolean(findings->is_complete));
    json_put(root, "started_unix_us", json_of_count(findings->recording.wall_time / MICROSECOND));
    json_put(root, "watched_us", json_of_count(verdict->watched / MICROSECOND));
    json_put(root, "sampled_us", json_of_count(verdict->sampled / MICROSECOND));
    json_put(root, "samples", json_of_count(verdict->samples));
    json_put(root, "cost",
             findings->cost.target_cpu ? json_of_real(findings_cost(findings)) : json_null());
    json_put(root, "rule", json_string(findings->criteria.rule == RULE_ARIMA ? "arima" : "cv"));
    json_put(root, "beta", json_of_real(verdict->beta));
    json_put(root, "findings", json_of_list(findings, &verdict->findings, top, json_of_finding));
    json_put(root, "unsure", json_of_list(findings, &verdict->unsure, top, json_of_doubt));
    json_put(root, "traced", json_of_looks(findings, NULL));
    json_put(root, "notes", notes);
    json_print(root);
}
