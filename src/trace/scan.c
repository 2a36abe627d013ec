#include "trace/scan.h"

struct thread_state {
    struct range chunks;     /* file offsets that cover all its segments */
    uint64_t skipped_before; /* scan.skipped at the first of those */
    bool in_stretch;
    bool after_bad_segment;
    addr_t address;   /* where its last segment ended */
    uint64_t skipped; /* scan.skipped at that time */
};

struct scan {
    struct trace *trace;
    const struct scan_visitor *visitor;
    const struct catalog_thread *only; /* or NULL */
    struct thread_state *threads;      /* by index */
    struct paths *paths;
    uint64_t skipped; /* damaged chunks before the current one */
    struct scan_totals totals;
};

typedef void segment_handler(struct scan *scan, const struct chunk *chunk,
                             const struct trace_segment *segment, struct tokens tokens);

static struct scan scan_new(struct trace *trace, const struct scan_visitor *visitor)
{
    return (struct scan){
        .trace = trace,
        .visitor = visitor,
        .threads = mem_zeroed(trace->catalog.threads.count, sizeof(struct thread_state)),
        .paths = mem_resize(NULL, 1, sizeof(struct paths)),
    };
}

static void scan_drop(struct scan *scan)
{
    free(scan->threads);
    free(scan->paths);
}

static bool is_stopped(const struct scan *scan)
{
    return scan->visitor->stop && *scan->visitor->stop;
}

static void read_segments(struct scan *scan, struct range offsets, segment_handler *handle)
{
    struct trace_file *file = &scan->trace->file;
    struct chunk chunk;
    for (uint64_t at = offsets.start; at < offsets.end && !is_stopped(scan); at = chunk.end) {
        if (trace_file_find_chunk(file, at, &chunk) != CHUNK_SOUND) {
            scan->skipped++; /* the file has changed since it was opened */
            return;
        }
        if (chunk.header.type != CHUNK_PATHS)
            continue;
        struct bytes body;
        if (!trace_file_load_chunk(file, &chunk, &body) || !paths_begin(scan->paths, body)) {
            scan->skipped++;
            continue;
        }
        struct trace_segment segment;
        struct tokens tokens;
        while (!is_stopped(scan) && paths_next(scan->paths, &segment, &tokens))
            handle(scan, &chunk, &segment, tokens);
    }
}

static const struct catalog_thread *thread_of(const struct scan *scan,
                                              const struct trace_segment *segment)
{
    return map_get_pointer(&scan->trace->catalog.thread_ids, segment->thread);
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
    if (edge == TRACE_EDGE_CONTINUED) {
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
    join(scan, thread, segment);
    struct replay replay = {
        .blocks = &thread->process->blocks,
        .generation = segment->generation,
        .address = segment->start,
    };
    enum replay_fault fault =
        scan->visitor->segment(scan->visitor->context, thread, &replay, tokens);

    struct thread_state *state = &scan->threads[thread->index];
    state->skipped = scan->skipped;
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
    AUTO(scan_drop) struct scan scan = scan_new(trace, visitor);
    read_all_segments(&scan, survey_and_visit);
    vec_each (thread, &trace->catalog.threads)
        end_stretch(&scan, *thread, TRACE_EDGE_LOST);
    return scan.totals;
}

struct scan_totals trace_scan_by_thread(struct trace *trace, uint32_t tid,
                                        const struct scan_visitor *visitor)
{
    AUTO(scan_drop) struct scan scan = scan_new(trace, visitor);
    read_all_segments(&scan, survey);
    vec_each (thread, &trace->catalog.threads) {
        if (tid && (*thread)->tid != tid)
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
    uint64_t lost = totals->damaged_chunks + totals->broken_joins + totals->bad_segments;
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
