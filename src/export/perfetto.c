/* A timeline of calls in Chrome's JSON, which Perfetto and Chrome's DevTools open. */
#include "base/clock.h"
#include "export/export.h"
#include "profile/stacks.h"

#include <inttypes.h>
#include <jansson.h>

/* Viewers hold all of it in a browser's memory. */
enum {
    MOST_CALLS = 5 * 1000 * 1000
};

struct label {
    struct location key;
    char *members; /* its name and module, as JSON */
};

struct timeline {
    const struct export_subject *subject;
    FILE *out;
    TALLY(struct label) labels;
    uint64_t calls;
    bool has_failed;
};

static char *quoted(const char *untrusted)
{
    AUTO(mem_drop) char *printable = text_printable(untrusted);
    json_t *string = json_string(printable);
    char *json = json_dumps(string, JSON_ENCODE_ANY);
    json_decref(string);
    return json;
}

static const char *members_for(struct timeline *t, struct location function)
{
    struct label *label = tally_get(&t->labels, &function);
    if (!label->members) {
        AUTO(mem_drop) char *name = function_name(function_at(function), NAME_BRIEF);
        AUTO(mem_drop) char *quoted_name = quoted(name);
        AUTO(mem_drop) char *quoted_module = quoted(function.binary->name);
        label->members = text_format("\"name\":%s,\"cat\":%s", quoted_name, quoted_module);
    }
    return label->members;
}

static void put_time(FILE *out, const char *key, uint64_t time)
{
    fprintf(out, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, time / MICROSECOND, time % MICROSECOND);
}

/* Returns false for a call that the timeline leaves out. */
static bool span_of(const struct export_subject *subject, const struct frame *frame, uint64_t time,
                    struct range *out)
{
    const struct catalog *catalog = &subject->trace->catalog;
    *out =
        (struct range){MAX(frame->since, MAX(catalog->wanted_time.start, catalog->recording.time)),
                       MIN(time, catalog->wanted_time.end)};
    return frame->since && !frame->is_stub && frame->is_wanted &&
           !frame->function.binary->is_left_out && out->start <= out->end &&
           range_size(*out) >= subject->shortest;
}

static void count_call(void *context, const struct catalog_thread *thread,
                       const struct frame *frame, uint64_t time, bool was_left)
{
    (void)thread;
    (void)was_left;
    struct timeline *t = context;
    t->calls += span_of(t->subject, frame, time, &(struct range){0});
    t->has_failed = t->calls > MOST_CALLS;
}

static void leave(void *context, const struct catalog_thread *thread, const struct frame *frame,
                  uint64_t time, bool was_left)
{
    struct timeline *t = context;
    struct range span;
    if (!span_of(t->subject, frame, time, &span))
        return;
    fprintf(t->out, ",\n{\"ph\":\"X\",%s,\"pid\":%u,\"tid\":%u", members_for(t, frame->function),
            thread->process->pid, thread->tid);
    put_time(t->out, "ts", span.start - t->subject->trace->catalog.recording.time);
    put_time(t->out, "dur", range_size(span));
    bool is_whole = frame->was_entered && !frame->is_tail && was_left &&
                    range_size(span) == time - frame->since;
    fputs(is_whole ? "}" : ",\"args\":{\"partial\":true}}", t->out);
    t->calls++;
    t->has_failed = ferror(t->out);
}

static void put_name(FILE *out, const char *of, uint32_t pid, uint32_t tid, const char *name)
{
    AUTO(mem_drop) char *json = quoted(name);
    fprintf(out,
            "{\"ph\":\"M\",\"name\":\"%s_name\",\"cat\":\"__metadata\",\"ts\":0,\"pid\":%u,\"tid\":"
            "%u,\"args\":{\"name\":%s}}",
            of, pid, tid, json);
}

static uint64_t write_perfetto(const struct export_subject *subject, FILE *out)
{
    const struct catalog *catalog = &subject->trace->catalog;
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", out);
    vec_each (process, &catalog->processes) {
        fputs(process == catalog->processes.items ? "" : ",\n", out);
        put_name(out, "process", (*process)->pid, 0, (*process)->command);
    }
    vec_each (thread, &catalog->threads) {
        fputs(",\n", out);
        put_name(out, "thread", (*thread)->process->pid, (*thread)->tid, (*thread)->name);
    }
    struct timeline t = {.subject = subject, .out = out};
    stacks_follow(subject->trace,
                  &(struct stacks_visitor){.context = &t, .leave = leave, .stop = &t.has_failed});
    fputs("\n]}\n", out);
    vec_each (label, &t.labels)
        free(label->members);
    tally_free(&t.labels);
    return t.calls;
}

static struct error *check_perfetto(const struct export_subject *subject)
{
    const char *path = subject->trace->file.path;
    if (!subject->trace->catalog.recording.has_stamps)
        return advise(fail("the timeline would be empty: %s has no times of calls", path),
                      "record with --timestamps");
    struct timeline t = {.subject = subject};
    stacks_follow(subject->trace, &(struct stacks_visitor){
                                      .context = &t, .leave = count_call, .stop = &t.has_failed});
    if (!t.calls)
        return advise(fail("the timeline would be empty: no call in %s is left to show", path),
                      "widen the filters, or lower --shortest");
    if (t.has_failed)
        return advise(
            fail("the timeline would have over %d calls, and no viewer opens that", MOST_CALLS),
            "leave more out with --shortest 10us, --from, --to, --thread or --function");
    return NULL;
}

const struct export_format perfetto_format = {
    .name = "perfetto",
    .check = check_perfetto,
    .write = write_perfetto,
};
