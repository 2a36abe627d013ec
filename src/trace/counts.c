#include "trace/counts.h"

#include "trace/codec.h"
#include "trace/crew.h"

struct member {
    const struct catalog *catalog;
    counts_visitor *visit;
    void *context;
    struct scan_totals *totals; /* shared, so only for finish_chunk */

    /* Of the chunk at hand. */
    uint64_t last_time;
    uint64_t bad_counts;
    addr_t first_bad;
};

static void visit_count(struct member *member, struct counted_branch *counted,
                        const struct trace_count *count)
{
    const struct blocks *blocks = counted->thread ? &counted->thread->process->space->blocks : NULL;
    const struct linked_block *block =
        blocks ? blocks_find_branch(blocks, count->from, counted->generation) : NULL;
    if (!block || block->kind != count->kind) {
        if (!member->bad_counts++)
            member->first_bad = count->from;
        return;
    }
    counted->count = count->count;
    counted->branch = (struct replayed_branch){
        .block = block,
        .taken = count->is_taken,
        .to = count->to,
        .next = blocks_find(blocks, count->to, counted->generation),
    };
    member->visit(member->context, counted);
}

/* With no member, this only checks the form. */
static bool read_record(struct member *member, struct wire_in *in)
{
    struct counted_branch counted = {0};
    struct trace_counts counts = codec_get_counts(in, &counted.round);
    if (member) {
        counted.thread = map_get_pointer(&member->catalog->thread_ids, counts.thread);
        counted.generation = counts.generation;
        member->last_time = MAX(member->last_time, counts.time);
        if ((counted.thread && counted.thread->is_left_out) ||
            !range_has(member->catalog->wanted_time, counts.time))
            return true;
    }
    struct trace_count count = {0};
    for (size_t i = 0; i < counts.count && !in->bad; i++) {
        count = codec_get_count(in, &count);
        if (member && count.count)
            visit_count(member, &counted, &count);
    }
    return !in->bad;
}

static bool read_records(struct member *member, struct bytes body)
{
    struct wire_in in = {.rest = body};
    while (in.rest.size) {
        uint64_t type = wire_get_number(&in);
        struct wire_in fields = {.rest = wire_get_bytes(&in)};
        if (type == RECORD_COUNTS)
            wire_require(&in, read_record(member, &fields));
    }
    return !in.bad;
}

static bool read_chunk(void *member, struct bytes body)
{
    return read_records(NULL, body) && read_records(member, body);
}

static void finish_chunk(void *argument, const struct chunk *chunk, bool is_sound)
{
    (void)chunk;
    struct member *member = argument;
    struct scan_totals *totals = member->totals;
    totals->damaged_chunks += !is_sound;
    totals->last_time = MAX(totals->last_time, member->last_time);
    if (!totals->bad_counts && member->bad_counts)
        totals->first_bad_count = member->first_bad;
    totals->bad_counts += member->bad_counts;
    member->bad_counts = 0;
}

struct scan_totals trace_scan_counts(const struct trace *trace, counts_visitor *visit,
                                     void *contexts, size_t count, size_t size)
{
    struct scan_totals totals = {0};
    AUTO(mem_drop) struct member *members = mem_zeroed(count, sizeof *members);
    for (size_t i = 0; i < count; i++)
        members[i] = (struct member){.catalog = &trace->catalog,
                                     .visit = visit,
                                     .context = (char *)contexts + i * size,
                                     .totals = &totals};
    struct crew_task task = {
        .type = trace->reads_estimates ? CHUNK_ESTIMATED_COUNTS : CHUNK_COUNTS,
        .offsets = {FORMAT_HEADER_SIZE, trace->end},
        .work = read_chunk,
        .finish = finish_chunk,
    };
    crew_run(&trace->file, &task, members, count, sizeof *members);
    return totals;
}
