#include "library/interface.h"
#include "profile/names.h"
#include "profile/profile.h"

#define SAME(kind) _Static_assert((int)PERCH_BRANCH_##kind == (int)TRANSFER_##kind, #kind)
SAME(TAKEN);
SAME(NOT_TAKEN);
SAME(JUMP);
SAME(CALL);
SAME(INDIRECT_JUMP);
SAME(INDIRECT_CALL);
SAME(RETURN);

struct perch_trace {
    struct trace *trace;
    struct profile *profile; /* or NULL until it is needed; the facts come with it */
    struct perch_facts facts;
    VEC(struct perch_traced_module) modules; /* in the catalog's order */
    VEC(struct perch_traced_thread) threads;
    struct texts texts;
};

static const char *keep(struct perch_trace *trace, const char *untrusted)
{
    AUTO(mem_drop) char *printable = text_printable(untrusted);
    return texts_keep(&trace->texts, printable);
}

struct perch_error *perch_trace_open(const char *path, struct perch_trace **out)
{
    struct trace *opened;
    struct error *error = trace_open(path, DETAIL_NAMES, &opened);
    if (error)
        return error_publish(error);
    struct perch_trace *trace = *out = NEW(struct perch_trace);
    trace->trace = opened;
    vec_each (binary, &opened->catalog.binaries)
        vec_push(&trace->modules, (struct perch_traced_module){keep(trace, (*binary)->path),
                                                               keep(trace, (*binary)->build_id)});
    vec_each (thread, &opened->catalog.threads)
        vec_push(&trace->threads, (struct perch_traced_thread){
                                      .pid = (int32_t)(*thread)->process->pid,
                                      .tid = (int32_t)(*thread)->tid,
                                      .name = keep(trace, (*thread)->name),
                                      .command = keep(trace, (*thread)->process->command),
                                  });
    return NULL;
}

void perch_trace_close(struct perch_trace *trace)
{
    if (!trace)
        return;
    profile_drop(&trace->profile);
    trace_drop(&trace->trace);
    vec_free(&trace->modules);
    vec_free(&trace->threads);
    texts_free(&trace->texts);
    free(trace);
}

static void count(struct perch_trace *trace)
{
    if (trace->profile)
        return;
    const struct catalog *catalog = &trace->trace->catalog;
    const struct profile *profile = trace->profile = profile_count(trace->trace);
    trace->facts = (struct perch_facts){
        .cpu = keep(trace, catalog->recording.cpu),
        .start_time = catalog->recording.wall_time,
        .duration = trace_duration(trace->trace, &profile->totals),
        .windows = trace_count_windows(trace->trace, &profile->totals),
        .branches = profile->branches,
        .losses = trace_count_lost(trace->trace, &profile->totals),
        .scale = profile->scale,
        .has_order = catalog->recording.mode == TRACE_MODE_PATHS,
        .is_complete = trace_is_complete(trace->trace, &profile->totals),
    };
    vec_each (reason, &catalog->gaps.all)
        trace->facts.gaps += reason->count;
}

const struct perch_facts *perch_trace_facts(struct perch_trace *trace)
{
    count(trace);
    return &trace->facts;
}

const struct perch_traced_module *perch_trace_module(const struct perch_trace *trace, size_t index)
{
    return index < trace->modules.count ? &trace->modules.items[index] : NULL;
}

const struct perch_traced_thread *perch_trace_thread(const struct perch_trace *trace, size_t index)
{
    return index < trace->threads.count ? &trace->threads.items[index] : NULL;
}

static struct perch_location publish(const struct perch_trace *trace, struct location location)
{
    bool is_known = location.binary != &trace->trace->catalog.unknown;
    return (struct perch_location){is_known ? &trace->modules.items[location.binary->index] : NULL,
                                   location.address};
}

static struct location locate(const struct perch_trace *trace, struct perch_location location)
{
    const struct catalog *catalog = &trace->trace->catalog;
    size_t index =
        ((uintptr_t)location.module - (uintptr_t)trace->modules.items) / sizeof *location.module;
    bool is_known = index < trace->modules.count;
    return (struct location){is_known ? catalog->binaries.items[index] : &catalog->unknown,
                             location.address};
}

const char *perch_trace_function(struct perch_trace *trace, struct perch_location location,
                                 perch_addr *start)
{
    struct function function = function_at(locate(trace, location));
    AUTO(mem_drop) char *name = function_name(function, NAME_FULL);
    if (start)
        *start = function.start.address;
    return keep(trace, name);
}

const char *perch_trace_line(struct perch_trace *trace, struct perch_location location,
                             uint32_t *line)
{
    struct source_line source = source_line_at(locate(trace, location));
    *line = source.line;
    return source.file ? keep(trace, source.file) : NULL;
}

struct replaying {
    const struct perch_trace *trace;
    const struct catalog_thread *thread;
    bool (*visit)(const struct perch_branch *, void *);
    void *context;
    bool is_first;
    bool has_enough;
};

static void begin_stretch(void *context, const struct catalog_thread *thread, addr_t address,
                          enum trace_edge edge)
{
    (void)address;
    (void)edge;
    struct replaying *replaying = context;
    replaying->thread = thread;
    replaying->is_first = true;
}

static void visit_branch(void *context, const struct replayed_branch *replayed)
{
    struct replaying *replaying = context;
    const struct perch_trace *trace = replaying->trace;
    if (replaying->has_enough)
        return;
    struct location to = catalog_locate(&trace->trace->catalog, replaying->thread->process->space,
                                        replayed->next, replayed->to);
    struct perch_branch branch = {
        .thread = &trace->threads.items[replaying->thread->index],
        .kind = transfer_of(replayed),
        .is_first = replaying->is_first,
        .from = publish(trace, block_locate_branch(replayed->block)),
        .to = publish(trace, to),
        .from_address = block_branch_address(replayed->block),
        .to_address = replayed->to,
    };
    replaying->is_first = false;
    replaying->has_enough = !replaying->visit(&branch, replaying->context);
}

static enum replay_fault visit_segment(void *context, const struct catalog_thread *thread,
                                       struct replay *replay, struct tokens tokens)
{
    (void)thread;
    return replay_if_sound(replay, tokens, visit_branch, context);
}

struct perch_error *perch_trace_replay(struct perch_trace *trace,
                                       bool (*visit)(const struct perch_branch *, void *),
                                       void *context)
{
    if (trace->trace->catalog.recording.mode != TRACE_MODE_PATHS)
        return error_publish(advise(fail("%s has counts and no order", trace->trace->file.path),
                                    "use perch_trace_edges, or record without --edges"));
    struct replaying replaying = {.trace = trace, .visit = visit, .context = context};
    struct scan_visitor visitor = {
        .context = &replaying,
        .begin = begin_stretch,
        .segment = visit_segment,
        .stop = &replaying.has_enough,
    };
    trace_scan_by_thread(trace->trace, &visitor);
    return NULL;
}

void perch_trace_edges(struct perch_trace *trace, bool (*visit)(const struct perch_edge *, void *),
                       void *context)
{
    count(trace);
    vec_each (counted, &trace->profile->edges) {
        struct perch_edge edge = {
            .from = publish(trace, counted->key.from),
            .to = publish(trace, counted->key.to),
            .count = counted->count,
            .kind = (uint32_t)counted->key.transfer,
        };
        if (!visit(&edge, context))
            return;
    }
}
