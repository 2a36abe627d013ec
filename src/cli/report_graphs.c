/* Control-flow graphs of the code that ran, for the page. A call does not end a block. */
#include "cli/report.h"
#include "profile/coverage.h"
#include "profile/hot.h"
#include "profile/instructions.h"

enum {
    MOST_GRAPHS = 300,
    MOST_BLOCKS = 40 * 1000, /* in all; no graph is begun after that */
    SHOWN_INSTRUCTIONS = 6,  /* the last of a block */
};

struct block {
    struct covered code;
    uint64_t last_count;
    struct location last; /* instruction */
};

struct graph {
    const struct profile *profile;
    VEC(struct block) blocks;
    struct map targets;    /* a set of the addresses that jumps went to */
    struct map by_address; /* the blocks, counting from 1 */
};

static bool is_jump(const struct edge *edge)
{
    uint64_t transfer = edge->key.transfer;
    return transfer != TRANSFER_CALL && transfer != TRANSFER_INDIRECT_CALL &&
           transfer != TRANSFER_RETURN;
}

static bool falls_on(const struct graph *graph, const struct block *block)
{
    each_edge (edge, graph->profile, block->last, block->code.end)
        if (edge->key.transfer != TRANSFER_CALL && edge->key.transfer != TRANSFER_INDIRECT_CALL)
            return false;
    return true;
}

static void add_code(struct graph *graph, const struct covered *code)
{
    struct block *block = graph->blocks.count ? vec_last(&graph->blocks) : NULL;
    if (block && code->start.address < block->code.end)
        return;
    if (!block || block->code.end != code->start.address || !falls_on(graph, block) ||
        map_get(&graph->targets, code->start.address)) {
        vec_push(&graph->blocks, (struct block){.code = *code});
        map_set(&graph->by_address, code->start.address, graph->blocks.count);
        block = vec_last(&graph->blocks);
    }
    block->code.end = code->end;
    block->last_count = code->count;
    block->last = branch_ending_at((struct location){code->start.binary, code->end - 1});
}

static void find_blocks(struct graph *graph, const struct coverage *coverage,
                        struct function function)
{
    AUTO(spans_free) struct spans extent = function_extent(function);
    const struct binary *binary = function.start.binary;
    vec_each (span, &extent) {
        struct location start = {binary, span->range.start};
        each_edge (edge, graph->profile, start, span->range.end)
            if (is_jump(edge) && edge->key.to.binary == binary)
                map_set(&graph->targets, edge->key.to.address, true);
    }
    vec_each (span, &extent) {
        struct location end = {binary, span->range.end};
        for (size_t i = coverage_first(coverage, (struct location){binary, span->range.start});
             i < coverage->count && location_compare(coverage->items[i].start, end) < 0; i++)
            add_code(graph, &coverage->items[i]);
    }
}

static json_t *json_of_instruction(const struct graph *graph, struct location at,
                                   const struct isa *isa)
{
    AUTO(mem_drop)
    char *text = isa ? isa->disassemble(location_code(at), at.address) : text_copy("(unknown)");
    const struct edge *busiest = NULL;
    each_edge (edge, graph->profile, at, at.address + 1)
        if (!is_jump(edge) && edge->key.transfer != TRANSFER_RETURN &&
            (!busiest || edge->count > busiest->count))
            busiest = edge;
    if (!busiest)
        return json_of_text(text);
    AUTO(mem_drop) char *callee = location_name(busiest->key.to);
    AUTO(mem_drop) char *call = text_format("%.*s %s", (int)strcspn(text, " "), text, callee);
    return json_of_text(call);
}

static json_t *json_of_block(const struct graph *graph, const struct block *block)
{
    struct location start = block->code.start;
    uint64_t length = instructions_between(start, block->code.end);
    uint64_t left = length;
    json_t *shown = json_array();
    each_instruction (at, start, block->code.end)
        if (left-- <= SHOWN_INSTRUCTIONS)
            json_array_append_new(shown,
                                  json_of_instruction(graph, at, isa_named(start.binary->cpu)));
    struct source_line line = source_line_at(start);
    AUTO(mem_drop)
    char *where = line.file ? text_format("%s:%u", basename(line.file), line.line) : NULL;
    return json_pack("{so so so so so}", "address", json_of_address(start.address), "count",
                     json_of_count(block->code.count), "length", json_of_count(length), "line",
                     json_of_text(where), "code", shown);
}

static void add_edge(json_t *edges, const struct graph *graph, size_t from, addr_t to,
                     uint64_t count)
{
    uint64_t number = map_get(&graph->by_address, to);
    if (number)
        json_array_append_new(edges, json_pack("[ooo]", json_of_count(from),
                                               json_of_count(number - 1), json_of_count(count)));
}

static json_t *json_of_graph(const struct graph *graph)
{
    json_t *blocks = json_array();
    json_t *edges = json_array();
    for (size_t i = 0; i < graph->blocks.count; i++) {
        const struct block *block = &graph->blocks.items[i];
        json_array_append_new(blocks, json_of_block(graph, block));
        if (falls_on(graph, block))
            add_edge(edges, graph, i, block->code.end, block->last_count);
        each_edge (edge, graph->profile, block->last, block->code.end)
            if (is_jump(edge) && edge->key.to.binary == block->last.binary)
                add_edge(edges, graph, i, edge->key.to.address, edge->count);
    }
    return json_pack("{so so}", "blocks", blocks, "edges", edges);
}

/* In the order of the functions in report_put_hot. */
void report_put_graphs(const struct report *report, json_t *root)
{
    const struct profile *profile = report->input->profile;
    AUTO(coverage_drop) struct coverage coverage = coverage_of(profile);
    AUTO(hot_drop)
    struct hot hot = hot_rank(profile, report->top ? MIN(report->top, MOST_GRAPHS) : MOST_GRAPHS);
    json_t *graphs = json_array();
    for (size_t i = 0, blocks = 0; i < hot.functions.count && blocks < MOST_BLOCKS; i++) {
        struct graph graph = {.profile = profile};
        find_blocks(&graph, &coverage, hot.functions.items[i].key);
        json_array_append_new(graphs, json_of_graph(&graph));
        blocks += graph.blocks.count;
        vec_free(&graph.blocks);
        map_free(&graph.targets);
        map_free(&graph.by_address);
    }
    json_put(root, "graphs", graphs);
}
