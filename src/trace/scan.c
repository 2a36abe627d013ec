#include "trace/scan.h"

#include "trace/crew.h"

struct thread_state {
    struct range chunks;     /* file offsets that cover all its segments */
    uint64_t skipped_before; /* scan.skipped at the first of those */
    bool in_stretch;
    bool after_bad_segment;
    bool after_unwanted;
    addr_t address;   /* where its last segment ended */
    uint64_t skipped; /* scan.skipped at that time */
};

struct scan;

typedef void segment_handler(struct scan *scan, const struct chunk *chunk,
                             const struct trace_segment *segment, struct tokens tokens);

struct member {
    struct scan *scan;
    const struct scan_visitor *visitor;
    struct paths paths;
};

struct scan {
    struct trace *trace;
    scan_preparer *prepare; /* or NULL */
    segment_handler *handle;
    struct member *members;
    size_t member_count;

    /* Only the member whose turn it is uses the rest. */
    const struct scan_visitor *visitor;
    const struct catalog_thread *only; /* or NULL */
    struct thread_state *threads;      /* by index */
    uint64_t skipped;                  /* damaged chunks before the current one */
    struct scan_totals totals;
};

static void scan_open(struct scan *scan, struct trace *trace, const struct scan_visitor *visitors,
                      size_t count)
{
    *scan = (struct scan){
        .trace = trace,
        .members = mem_resize(NULL, count, sizeof(struct member)),
        .member_count = count,
        .visitor = visitors,
        .threads = mem_zeroed(trace->catalog.threads.count, sizeof(struct thread_state)),
    };
    for (size_t i = 0; i < count; i++) {
        scan->members[i].scan = scan;
        scan->members[i].visitor = &visitors[i];
    }
}

static void scan_drop(struct scan *scan)
{
    free(scan->threads);
    free(scan->members);
}

static bool is_stopped(const struct scan *scan)
{
    return scan->visitor->stop && *scan->visitor->stop;
}

static const struct catalog_thread *thread_of(const struct scan *scan,
                                              const struct trace_segment *segment)
{
    return map_get_pointer(&scan->trace->catalog.thread_ids, segment->thread);
}

static bool is_wanted(const struct scan *scan, const struct catalog_thread *thread,
                      const struct trace_segment *segment)
{
    return !thread->is_left_out && (scan->members[0].visitor->sees_all_times ||
                                    range_has(scan->trace->catalog.wanted_time, segment->time));
}

static bool prepare_chunk(void *argument, struct bytes body)
{
    struct member *member = argument;
    const struct scan *scan = member->scan;
    if (!paths_begin(&member->paths, body, scan->trace->file.version))
        return false;
    struct trace_segment segment;
    struct tokens tokens;
    while (scan->prepare && paths_next(&member->paths, &segment, &tokens)) {
        const struct catalog_thread *thread = thread_of(scan, &segment);
        if (thread && is_wanted(scan, thread, &segment))
            scan->prepare(member->visitor->context, thread, &segment, tokens);
    }
    paths_rewind(&member->paths);
    return true;
}

static void handle_chunk(void *argument, const struct chunk *chunk, bool is_sound)
{
    struct member *member = argument;
    struct scan *scan = member->scan;
    scan->visitor = member->visitor;
    scan->skipped += !is_sound;
    struct trace_segment segment;
    struct tokens tokens;
    while (is_sound && !is_stopped(scan) && paths_next(&member->paths, &segment, &tokens))
        scan->handle(scan, chunk, &segment, tokens);
}

static void read_segments(struct scan *scan, struct range offsets, segment_handler *handle)
{
    struct crew_task task = {CHUNK_PATHS, offsets, prepare_chunk, handle_chunk,
                             scan->visitor->stop};
    scan->handle = handle;
    crew_run(&scan->trace->file, &task, scan->members, scan->member_count, sizeof *scan->members);
}

static void note_bad_segment(struct scan *scan, struct bad_segment bad)
{
    if (!scan->totals.bad_segments++)
        scan->totals.first_bad = bad;
}

static void end_stretch(struct scan *scan, const struct catalog_thread *thread,
                        enum trace_edge edge)
{
    struct thread_state *state = &scan->threads[thread->index];
    if (state->in_stretch && scan->visitor->end)
        scan->visitor->end(scan->visitor->context, thread, state->address, edge);
    state->in_stretch = false;
}

/* Puts the thread into a stretch that has reached the segment's start. */
static void join(struct scan *scan, const struct catalog_thread *thread,
                 const struct trace_segment *segment)
{
    struct thread_state *state = &scan->threads[thread->index];
    bool after_loss = state->after_bad_segment || state->skipped != scan->skipped;
    enum trace_edge edge = segment->start_edge;
    if (edge == TRACE_EDGE_CONTINUED && state->after_unwanted) {
        edge = TRACE_EDGE_WINDOW;
    } else if (edge == TRACE_EDGE_CONTINUED) {
        if (state->in_stretch && state->address == segment->start && !after_loss)
            return;
        scan->totals.broken_joins += !after_loss;
        edge = TRACE_EDGE_LOST;
    }
    end_stretch(scan, thread, after_loss ? TRACE_EDGE_LOST : edge);

    state->in_stretch = true;
    state->address = segment->start;
    if (scan->visitor->begin)
        scan->visitor->begin(scan->visitor->context, thread, segment->start, edge);
}

static void visit(struct scan *scan, const struct catalog_thread *thread,
                  const struct trace_segment *segment, struct tokens tokens)
{
    struct thread_state *state = &scan->threads[thread->index];
    if (!is_wanted(scan, thread, segment)) {
        end_stretch(scan, thread, TRACE_EDGE_WINDOW);
        state->after_unwanted = true;
        return;
    }
    join(scan, thread, segment);
    struct replay replay = {
        .segment = segment,
        .blocks = &thread->process->space->blocks,
        .generation = segment->generation,
        .address = segment->start,
    };
    enum replay_fault fault =
        scan->visitor->segment(scan->visitor->context, thread, &replay, tokens);

    state->skipped = scan->skipped;
    state->after_unwanted = false;
    state->after_bad_segment = fault != REPLAY_OK;
    if (fault) {
        note_bad_segment(scan,
                         (struct bad_segment){thread->tid, segment->start, replay.address, fault});
        end_stretch(scan, thread, TRACE_EDGE_LOST);
        return;
    }
    state->address = segment->end;
    if (segment->end_edge != TRACE_EDGE_CONTINUED)
        end_stretch(scan, thread, segment->end_edge);
}

/* Notes what can be told without replaying. */
static void survey(struct scan *scan, const struct chunk *chunk,
                   const struct trace_segment *segment, struct tokens tokens)
{
    (void)tokens;
    struct scan_totals *totals = &scan->totals;
    totals->segments++;
    totals->last_window = MAX(totals->last_window, segment->window);
    totals->last_time = MAX(totals->last_time, segment->time);

    const struct catalog_thread *thread = thread_of(scan, segment);
    if (!thread) {
        note_bad_segment(
            scan, (struct bad_segment){0, segment->start, segment->start, REPLAY_UNKNOWN_THREAD});
        return;
    }
    totals->bursts += segment->start_edge == TRACE_EDGE_BURST;
    struct thread_state *state = &scan->threads[thread->index];
    if (!state->chunks.end) {
        state->chunks.start = chunk->offset;
        state->skipped_before = scan->skipped;
    }
    state->chunks.end = chunk->end;
}

static void survey_and_visit(struct scan *scan, const struct chunk *chunk,
                             const struct trace_segment *segment, struct tokens tokens)
{
    survey(scan, chunk, segment, tokens);
    const struct catalog_thread *thread = thread_of(scan, segment);
    if (thread)
        visit(scan, thread, segment, tokens);
}

static void visit_one_thread(struct scan *scan, const struct chunk *chunk,
                             const struct trace_segment *segment, struct tokens tokens)
{
    (void)chunk;
    if (thread_of(scan, segment) == scan->only)
        visit(scan, scan->only, segment, tokens);
}

static void read_all_segments(struct scan *scan, segment_handler *handle)
{
    read_segments(scan, (struct range){FORMAT_HEADER_SIZE, scan->trace->end}, handle);
    scan->totals.damaged_chunks = scan->skipped;
}

struct scan_totals trace_scan(struct trace *trace, const struct scan_visitor *visitor)
{
    return trace_scan_together(trace, NULL, visitor, 1);
}

struct scan_totals trace_scan_together(struct trace *trace, scan_preparer *prepare,
                                       const struct scan_visitor *visitors, size_t count)
{
    AUTO(scan_drop) struct scan scan = {0};
    scan_open(&scan, trace, visitors, count);
    scan.prepare = prepare;
    read_all_segments(&scan, survey_and_visit);
    vec_each (thread, &trace->catalog.threads)
        end_stretch(&scan, *thread, TRACE_EDGE_LOST);
    return scan.totals;
}

struct scan_totals trace_scan_by_thread(struct trace *trace, const struct scan_visitor *visitor)
{
    AUTO(scan_drop) struct scan scan = {0};
    scan_open(&scan, trace, visitor, 1);
    read_all_segments(&scan, survey);
    vec_each (thread, &trace->catalog.threads) {
        if ((*thread)->is_left_out)
            continue;
        struct thread_state *state = &scan.threads[(*thread)->index];
        scan.only = *thread;
        scan.skipped = state->skipped_before;
        read_segments(&scan, state->chunks, visit_one_thread);
        end_stretch(&scan, *thread, TRACE_EDGE_LOST);
    }
    return scan.totals;
}

uint64_t trace_count_lost(const struct trace *trace, const struct scan_totals *totals)
{
    uint64_t lost = trace->catalog.sum.lost + totals->damaged_chunks + totals->broken_joins +
                    totals->bad_segments + totals->bad_counts;
    vec_each (reason, &trace->catalog.losses.all)
        lost += reason->count;
    return lost;
}

uint64_t trace_count_windows(const struct trace *trace, const struct scan_totals *totals)
{
    const struct catalog *catalog = &trace->catalog;
    return catalog->windows + MAX(totals->last_window, catalog->last_window) - catalog->last_window;
}

uint64_t trace_duration(const struct trace *trace, const struct scan_totals *totals)
{
    const struct catalog *catalog = &trace->catalog;
    return MAX(catalog->last_time, totals->last_time) - catalog->recording.time;
}
