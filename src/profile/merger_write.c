#include "profile/merger.h"
#include "profile/scale.h"
#include "trace/writer.h"

#include <unistd.h>

enum {
    MODULE_SHIFT = 48, /* no address in a binary is that wide */
    MOST_MODULES = (1 << (64 - MODULE_SHIFT)) - 2,
    ONLY = 1, /* process and thread */
};

static addr_t address_of(const struct merger *merger, struct location location)
{
    if (!location.binary || location.address >> MODULE_SHIFT)
        return 0;
    uint64_t number = location.binary == &merger->unknown ? 0 : location.binary->index + 1;
    return number << MODULE_SHIFT | location.address;
}

static struct range shifted(struct range range, uint64_t bias)
{
    return (struct range){range.start + bias, range.end + bias};
}

static void write_module(struct trace_writer *writer, const struct binary *binary, uint32_t id,
                         uint64_t bias)
{
    uint8_t build_id[MAX_BUILD_ID];
    AUTO(mem_drop)
    char *path =
        binary_is_anonymous(binary) ? text_format("[anon:%u]", id) : text_copy(binary->path);
    trace_write_module(writer, &(struct trace_module){
                                   .id = id,
                                   .process = ONLY,
                                   .range = shifted(binary->mapped, bias),
                                   .file_offset = binary->file_offset,
                                   .bias = bias,
                                   .first_load = binary->first_load,
                                   .path = path,
                                   .build_id = {build_id, bytes_from_hex(binary->build_id, build_id,
                                                                         sizeof build_id)},
                                   .cpu = binary->cpu,
                                   .fingerprint = binary->fingerprint,
                               });
}

static void write_binary(struct trace_writer *writer, struct binary *binary)
{
    uint32_t id = (uint32_t)binary->index + 1;
    uint64_t bias = (uint64_t)id << MODULE_SHIFT;
    binary_index(binary);
    write_module(writer, binary, id, bias);
    vec_each (span, &binary->code) {
        struct trace_block block = binary->blocks.items[span->number];
        const struct span *function = spans_find(&binary->functions, block.start);
        block.start += bias;
        block.target += bias;
        trace_write_code(
            writer, &(struct trace_code){id, 0, function ? function->number + bias : 0, &block, 1});
    }
    vec_each (span, &binary->functions)
        trace_write_function(
            writer, &(struct trace_function){id, shifted(span->range, bias), span->number + bias});
    vec_each (span, &binary->symbols)
        trace_write_symbol(writer,
                           &(struct trace_symbol){id, shifted(span->range, bias), span->text});
    vec_each (span, &binary->lines)
        trace_write_line(writer, &(struct trace_line){id, shifted(span->range, bias), span->text,
                                                      (uint32_t)span->number});
}

static int compare_counts(const void *left, const void *right)
{
    return ORDER(((const struct trace_count *)left)->from,
                 ((const struct trace_count *)right)->from);
}

static void write_counts(struct trace_writer *writer, const struct merger *merger,
                         const struct merged *sum)
{
    static const enum branch_kind kinds[TRANSFERS] = {
        [TRANSFER_TAKEN] = BRANCH_CONDITIONAL,
        [TRANSFER_NOT_TAKEN] = BRANCH_CONDITIONAL,
        [TRANSFER_JUMP] = BRANCH_JUMP,
        [TRANSFER_CALL] = BRANCH_CALL,
        [TRANSFER_INDIRECT_JUMP] = BRANCH_INDIRECT_JUMP,
        [TRANSFER_INDIRECT_CALL] = BRANCH_INDIRECT_CALL,
        [TRANSFER_RETURN] = BRANCH_RETURN,
    };
    VEC(struct trace_count) counts = {0};
    vec_each (edge, &sum->edges)
        vec_push(&counts, (struct trace_count){address_of(merger, edge->key.from),
                                               address_of(merger, edge->key.to), edge->count,
                                               kinds[edge->key.transfer],
                                               edge->key.transfer != TRANSFER_NOT_TAKEN});
    vec_sort(&counts, compare_counts);
    trace_write_counts(
        writer, &(struct trace_counts){ONLY, 0, merger->time.end, counts.items, counts.count});
    vec_free(&counts);
}

static void write_tree(struct trace_writer *writer, const struct merger *merger,
                       const struct merged *sum)
{
    vec_each (node, &sum->tree.nodes)
        if (node->key.function.binary)
            trace_write_call(writer, &(struct trace_call){(uint32_t)node->key.parent,
                                                          address_of(merger, node->key.site),
                                                          address_of(merger, node->key.function),
                                                          node->calls});
    vec_each (work, &sum->tree.work) {
        addr_t start = address_of(merger, work->key.start);
        struct range code = {start, start + (work->key.end - work->key.start.address)};
        trace_write_work(writer, &(struct trace_work){(uint32_t)work->key.node, code, work->count});
    }
}

static void write_merged(struct trace_writer *writer, const struct merger *merger,
                         const struct merged *sum)
{
    write_counts(writer, merger, sum);
    if (merger->has_stacks)
        write_tree(writer, merger, sum);
}

struct error *merger_write(struct merger *merger, int fd, const char *path)
{
    if (merger->binaries.count > MOST_MODULES) {
        close(fd);
        return advise(fail("the sum has more than %d modules", MOST_MODULES),
                      "take fewer recordings at once");
    }
    struct trace_recording recording = {
        .recorder = "perch " PERCH_VERSION,
        .cpu = merger->binaries.count ? merger->binaries.items[0]->cpu : "",
        .time = merger->time.start,
        .wall_time = merger->time.start,
        .mode = TRACE_MODE_EDGES,
    };
    uint64_t scale =
        scaled(TRACE_SCALE_UNIT, MAX(merger->scaled_branches / MAX(merger->branches, 1.0), 1.0));
    struct trace_writer *writer;
    TRY(trace_writer_open(fd, path, &recording, &writer));
    trace_write_sum(writer, &(struct trace_sum){merger->recordings, scale, merger->lost});
    trace_write_process(
        writer, &(struct trace_process){.id = ONLY, .time = recording.time, .command = "(all)"});
    trace_write_thread(writer,
                       &(struct trace_thread){.id = ONLY, .process = ONLY, .name = "(all)"});
    vec_each (binary, &merger->binaries)
        write_binary(writer, *binary);
    write_merged(writer, merger, &merger->recorded);
    if (scale > TRACE_SCALE_UNIT) {
        trace_write_estimates(writer);
        write_merged(writer, merger, &merger->estimated);
    }
    return trace_writer_close(writer,
                              &(struct trace_ending){.time = merger->time.end, .reason = "merged"});
}
