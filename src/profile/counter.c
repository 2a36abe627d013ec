#include "profile/counter.h"

#include "profile/convergence.h"
#include "profile/strides.h"
#include "trace/crew.h"

/* What a segment means to its neighbours. */
struct seams {
    bool replays;
    const struct linked_block *first_taken; /* ends the run that came in; or NULL */
    struct open_run run;                    /* goes out, if a branch was taken */
};

struct counter {
    struct ledger *ledger;
    struct strides *strides;
    struct open_run *runs; /* by the thread's index; shared, so only for visiting */
    bool deals_windows;    /* into parts; or else bursts */
    size_t part;

    /* Of the chunk at hand. */
    VEC(struct seams) seams;
    size_t visited;
};

static void note_first_taken(void *context, const struct replayed_branch *branch)
{
    const struct linked_block **first = context;
    if (branch->taken && !*first)
        *first = branch->block;
}

static const struct linked_block *first_taken(struct replay replay, struct tokens tokens)
{
    const struct linked_block *first = NULL;
    replay.visit = note_first_taken;
    replay.context = (void *)&first;
    for (struct token token = {0}; !first && !token.last;) {
        token = tokens_next(&tokens);
        replay_token(&replay, token);
    }
    return first;
}

/* The choice depends only on the chunk, and not on which others this counter has had. */
static void choose_part(struct counter *counter, const struct trace_segment *segment)
{
    if (counter->deals_windows)
        counter->part = segment->window % PARTS;
    else if (!counter->seams.count)
        counter->part = counter->ledger->catalog->recording.burst
                            ? tally_hash(&segment->time, sizeof segment->time) % PARTS
                            : 0;
    else if (segment->start_edge == TRACE_EDGE_BURST)
        counter->part = (counter->part + 1) % PARTS;
}

static void count_segment(void *context, const struct catalog_thread *thread,
                          const struct trace_segment *segment, struct tokens tokens)
{
    struct counter *counter = context;
    struct replay start = {
        .blocks = &thread->process->space->blocks,
        .generation = segment->generation,
        .address = segment->start,
    };
    choose_part(counter, segment);
    struct strides_outcome outcome = strides_count(counter->strides, &start, tokens, counter->part);
    struct seams seams = {.replays = outcome.replays, .run = outcome.run};
    if (outcome.replays && segment->start_edge == TRACE_EDGE_CONTINUED)
        seams.first_taken = first_taken(start, tokens);
    counter->ledger->by_thread[thread->index] += outcome.branches;
    ledger_add_to_window(counter->ledger, segment->window, outcome.branches);
    vec_push(&counter->seams, seams);
}

static enum replay_fault join_segment(void *context, const struct catalog_thread *thread,
                                      struct replay *replay, struct tokens tokens)
{
    struct counter *counter = context;
    struct seams seams = counter->seams.items[counter->visited++];
    if (counter->visited == counter->seams.count)
        counter->visited = counter->seams.count = 0;
    if (!seams.replays)
        return replay_tokens(replay, tokens); /* only to name the fault */

    struct open_run *run = &counter->runs[thread->index];
    if (seams.first_taken)
        open_run_end(*run, seams.first_taken, 1, counter->ledger);
    if (seams.run.start.binary)
        *run = seams.run;
    return REPLAY_OK;
}

static void add_entry(struct ledger *ledger, const struct catalog_thread *thread, addr_t address,
                      int64_t change)
{
    if (ledger->catalog->detail < DETAIL_CODE)
        return;
    struct location place = catalog_locate(ledger->catalog, thread->process->space, NULL, address);
    tally_get(&ledger->entries, &place)->count += change;
}

static void begin_stretch(void *context, const struct catalog_thread *thread, addr_t address,
                          enum trace_edge edge)
{
    (void)edge;
    struct counter *counter = context;
    counter->runs[thread->index] = (struct open_run){0};
    add_entry(counter->ledger, thread, address, +1);
}

static void end_stretch(void *context, const struct catalog_thread *thread, addr_t address,
                        enum trace_edge edge)
{
    (void)edge;
    struct counter *counter = context;
    add_entry(counter->ledger, thread, address, -1);
}

static void finish_counter(void *context)
{
    struct counter *counter = context;
    strides_finish(counter->strides);
    vec_free(&counter->seams);
}

struct scan_totals counter_run(struct trace *trace, struct ledger *ledgers,
                               struct profile_effort effort)
{
    AUTO(mem_drop) struct open_run *runs = mem_zeroed(trace->catalog.threads.count, sizeof *runs);
    AUTO(mem_drop) struct counter *counters = mem_zeroed(effort.threads, sizeof *counters);
    AUTO(mem_drop) struct scan_visitor *visitors = mem_zeroed(effort.threads, sizeof *visitors);
    for (size_t i = 0; i < effort.threads; i++) {
        counters[i] = (struct counter){
            .ledger = &ledgers[i],
            .strides = strides_new(&ledgers[i], effort.max_strides),
            .runs = runs,
            .deals_windows = convergence_compares_windows(&trace->catalog),
        };
        visitors[i] = (struct scan_visitor){.context = &counters[i],
                                            .begin = begin_stretch,
                                            .end = end_stretch,
                                            .segment = join_segment};
    }
    struct scan_totals totals = trace_scan_together(trace, count_segment, visitors, effort.threads);
    crew_each(finish_counter, counters, effort.threads, sizeof *counters);
    return totals;
}
