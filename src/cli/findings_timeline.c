/* Calls and hits of tracepoints lie on their threads. What is of the whole service lies in a
 * process of its own: the gauges, the culprits' series, the findings, and what was traced. */
#include "cli/findings.h"

enum {
    OWN_PID = 0,
    FIRST_FINDING_ROW = LOOK_KERNEL + 2,
    MOST_FINDINGS = 100,
};

struct timeline {
    const struct findings *findings;
    FILE *out;
    bool has_begun;
};

/* It takes over the arguments. */
static void put(struct timeline *t, const char *phase, const char *name, const char *category,
                struct range time, uint32_t pid, uint32_t tid, json_t *arguments)
{
    json_t *event = json_pack("{sssosssfsIsIso}", "ph", phase, "name", json_of_text(name), "cat",
                              category, "ts", 1e6 * findings_seconds(t->findings, time.start),
                              "pid", (json_int_t)pid, "tid", (json_int_t)tid, "args", arguments);
    if (*phase == 'X')
        json_put(event, "dur", json_real((double)range_size(time) / MICROSECOND));
    fputs(t->has_begun ? ",\n" : "", t->out);
    json_dumpf(event, t->out, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
    t->has_begun = true;
}

static void put_name(struct timeline *t, const char *of, uint32_t pid, uint32_t tid,
                     const char *name)
{
    uint64_t start = t->findings->recording.time;
    put(t, "M", of, "__metadata", (struct range){start, start}, pid, tid,
        json_pack("{so}", "name", json_of_text(name)));
}

static void put_tick(void *timeline, const struct journal_tick *tick)
{
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
        if (gauge != GAUGE_LATENCY || tick->gauges[gauge])
            put(timeline, "C", gauge_kind(gauge)->name, "gauge",
                (struct range){tick->start, tick->start}, OWN_PID, 0,
                json_pack("{sf}", "value", gauge_reading(tick, gauge)));
}

static void put_event(void *timeline, const struct journal_event *event)
{
    bool is_kernel = event->kind == LOOK_KERNEL;
    put(timeline, is_kernel ? "i" : "X", event->name, is_kernel ? "kernel" : "user", event->time,
        event->pid, event->tid,
        is_kernel ? json_pack("{so}", "fields", json_of_text(event->details)) : json_object());
}

static void put_finding(struct timeline *t, const struct finding *finding, uint32_t row)
{
    AUTO(mem_drop) char *culprit = finding_culprit(&t->findings->journal, finding);
    AUTO(mem_drop) char *title = text_format("finding %u", row - FIRST_FINDING_ROW + 1);
    put_name(t, "thread_name", OWN_PID, row, title);
    put(t, "X", culprit, "finding", finding->time, OWN_PID, row,
        json_pack("{sf}", "score", finding->rank));
    vec_each (point, &finding->plot)
        put(t, "C", title, "series", (struct range){point->time, point->time}, OWN_PID, 0,
            json_pack("{sfsf}", "threads", point->load, "forecast", point->forecast));
}

void findings_write_timeline(const struct findings *findings, const struct trace *trace, FILE *out)
{
    struct timeline t = {findings, out, false};
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", out);
    put_name(&t, "process_name", OWN_PID, 0, "perch adapt");
    vec_each (process, &trace->catalog.processes)
        put_name(&t, "process_name", (*process)->pid, 0, (*process)->command);
    for (enum look_kind kind = 0; kind <= LOOK_KERNEL; kind++)
        put_name(&t, "thread_name", OWN_PID, kind + 1, look_name(kind));
    vec_each (look, &findings->journal.looks)
        put(&t, "X", look_name(look->kind), "traced", look->time, OWN_PID, look->kind + 1,
            json_pack("{so}", "outcome", json_of_text(look->outcome)));
    const finding_list *list = &findings->verdict->findings;
    for (uint32_t i = 0; i < findings_shown(list, MOST_FINDINGS); i++)
        put_finding(&t, &list->items[i], FIRST_FINDING_ROW + i);

    /* The replay has warned of any damage. */
    AUTO(journal_free) struct journal journal = {0};
    (void)!journal_read(&journal, trace, &(struct journal_visitor){put_tick, put_event, &t});
    fputs("\n]}\n", out);
}
