/* Finds the blocks that no pointer leads to. One pass over memory lists the pointers to blocks, and
 * the rest needs only that graph. */
#include "memcheck.h"

#include <time.h>

#define DEEPEST_STACK (UINT64_C(8) << 20)
#define LONGEST_PAUSE 2 /* seconds, of a process that goes on */

enum {
    AT_ONCE = 1 << 18,
    BELOW_SP = 128,
    BEHIND_THREAD_ID = 1024, /* of a descriptor, with the thread's argument and result */
};

/* How surely a block is lost, or that it is not. */
enum reach {
    REACH_DEFINITE = FAULT_LEAK_DEFINITE,
    REACH_INDIRECT = FAULT_LEAK_INDIRECT,
    REACH_POSSIBLE = FAULT_LEAK_POSSIBLE,
    REACH_SURE,
};

struct node {
    perch_addr start;
    union block block;
    size_t first_edge; /* they end where the next node's begin */
    uint64_t lost_through;
    enum reach reach;
    bool has_root;
};

struct edge {
    size_t to;
    uint64_t offset;
};

struct edges {
    struct edge *items;
    size_t count;
};

struct graph {
    const struct perch_process *process;
    const struct checked_process *data;
    struct timespec deadline; /* or all zero */
    bool is_overdue;
    bool is_ending;
    perch_addr skipped_end;
    struct node *nodes;
    size_t count;
    size_t scanned; /* nodes whose edges have begun */
    struct edges edges;
    struct edges roots;
    size_t *stack; /* has room for all nodes */
};

static struct {
    perch_addr *pointers; /* in registers */
    size_t pointer_count;
    perch_addr *stacks;
    size_t stack_count;
} held;

void leaks_note_thread(const struct perch_event *event)
{
    const struct checked_thread *thread = perch_data_of_thread(event->tid, memcheck.thread);
    uint64_t dirty = thread ? thread->dirty : 0;
    PUSH(held.stacks, held.stack_count, event->address);
    for (size_t i = 0; i < 32; i++)
        if (!(dirty >> i & 1))
            PUSH(held.pointers, held.pointer_count, event->registers[i]);
}

static bool is_in_time(struct graph *graph)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    graph->is_overdue |=
        graph->deadline.tv_sec && (ORDER(now.tv_sec, graph->deadline.tv_sec)
                                       ?: ORDER(now.tv_nsec, graph->deadline.tv_nsec)) > 0;
    return !graph->is_overdue;
}

static perch_addr end_of(const struct node *node)
{
    return node->start + node->block.size;
}

static bool list_blocks(perch_addr start, perch_addr end, void *context)
{
    static union block blocks[AT_ONCE / INDEX_GRANULE];
    struct graph *graph = context;
    for (size_t size; (size = SMALLER(end - start, AT_ONCE)) && is_in_time(graph); start += size) {
        bool is_read = perch_shadow_read(graph->process, memcheck.index, start, size, blocks);
        for (size_t i = 0; is_read && i < size / INDEX_GRANULE; i++)
            if (blocks[i].state == BLOCK_LIVE)
                PUSH(graph->nodes, graph->count,
                     (struct node){block_start(blocks[i], start + i * INDEX_GRANULE), blocks[i],
                                   .reach = REACH_DEFINITE});
    }
    return !graph->is_overdue;
}

static struct node *node_at(const struct graph *graph, perch_addr address)
{
    size_t low = 0;
    if (address < graph->nodes->start || address > end_of(&graph->nodes[graph->count - 1]))
        return NULL;
    for (size_t count = graph->count; count > 1; count -= count / 2)
        low += graph->nodes[low + count / 2].start <= address ? count / 2 : 0;
    struct node *node = &graph->nodes[low];
    return address < end_of(node) || address == node->start ? node : NULL;
}

/* `from` is NULL for a root. */
static void add_pointer(struct graph *graph, const struct node *from, perch_addr pointer)
{
    struct node *to = node_at(graph, pointer);
    if (!to || to == from || to->has_root)
        return;
    struct edges *edges = from ? &graph->edges : &graph->roots;
    to->has_root = !from && pointer == to->start;
    PUSH(edges->items, edges->count,
         (struct edge){(size_t)(to - graph->nodes), pointer - to->start});
}

/* The block that has the address, which must not be below the last that this was given. */
static const struct node *advance_to(struct graph *graph, perch_addr address)
{
    for (; graph->scanned < graph->count && graph->nodes[graph->scanned].start <= address;
         graph->scanned++)
        graph->nodes[graph->scanned].first_edge = graph->edges.count;
    const struct node *latest = graph->scanned ? &graph->nodes[graph->scanned - 1] : NULL;
    return latest && address < end_of(latest) ? latest : NULL;
}

/* Frames that have returned are below a thread's stack pointer, unless that is in a block or a
 * variable. */
static perch_addr skip_dead_frames(const struct graph *graph, perch_addr start, perch_addr end)
{
    for (size_t i = 0; i < held.stack_count; i++) {
        perch_addr lowest = (held.stacks[i] - BELOW_SP) & -sizeof(perch_addr);
        if (lowest > start && lowest < end && lowest - start < DEEPEST_STACK &&
            !node_at(graph, lowest) && !perch_variable_at(graph->process, lowest))
            return lowest;
    }
    return start;
}

/* Only words that are defined count, and those that may be in a guest's block. glibc keeps the
 * descriptors of threads that have ended, which will not be joined any more if the process ends. */
static bool scan(perch_addr start, perch_addr end, void *context)
{
    static uint64_t words[AT_ONCE / sizeof(uint64_t)];
    static uint64_t marks[COUNT_OF(words)];
    struct graph *graph = context;
    uint64_t in_guests_block = graph->data->has_had_guest ? EACH_BYTE(MARK_FORBIDDEN) : 0;
    start = skip_dead_frames(graph, start, end);
    for (size_t size; (size = SMALLER(end - start, AT_ONCE)) && is_in_time(graph); start += size) {
        bool is_read = perch_process_read(graph->process, start, words, size) &&
                       perch_shadow_read(graph->process, memcheck.marks, start, size, marks);
        for (size_t i = 0; is_read && i < size / sizeof *words; i++) {
            perch_addr address = start + i * sizeof *words;
            if (marks[i] == MARKS_OF_THREAD_ID && (int32_t)words[i] <= 0 && graph->is_ending)
                graph->skipped_end = address + BEHIND_THREAD_ID;
            if (words[i] && (!marks[i] || marks[i] == in_guests_block) &&
                address >= graph->skipped_end)
                add_pointer(graph, advance_to(graph, address), words[i]);
        }
    }
    return !graph->is_overdue;
}

static const struct edge *edges_end(const struct graph *graph, const struct node *node)
{
    return graph->edges.items +
           (node + 1 < graph->nodes + graph->count ? node[1].first_edge : graph->edges.count);
}

static const char *caller_in_libc(const struct graph *graph, const struct node *node)
{
    perch_addr caller = depot_stack(&graph->data->depot, node->block.stack).frames[1];
    struct perch_module *module = perch_module_at(graph->process, caller);
    const struct perch_function *function =
        standing_of(module).is_libc ? perch_function_at(module, caller) : NULL;
    return function ? function->symbol : standing_of(module).is_loader ? "_dl" : "";
}

/* libc's trees have a colour in each pointer. The loader aligns some of its blocks, and keeps a
 * thread's table of thread-local storage by its second entry. */
static bool is_kept_so_by_libc(const struct graph *graph, const struct node *node, uint64_t offset)
{
    const uint64_t largest_alignment = 128;
    const char *caller = offset < largest_alignment ? caller_in_libc(graph, node) : "";
    return offset == 1 ? strstr(caller, "tsearch") != NULL : !strncmp(caller, "_dl", strlen("_dl"));
}

/* A chain is sure as far as each of its pointers is to a whole block. */
static bool leads_on(struct graph *graph, const struct edge *edge, enum reach reach)
{
    const struct node *to = &graph->nodes[edge->to];
    return to->reach == REACH_DEFINITE &&
           (reach != REACH_SURE || !edge->offset || is_kept_so_by_libc(graph, to, edge->offset) ||
            (is_in_time(graph) &&
             points_to_whole(graph->process, to->start, to->block.size, edge->offset)));
}

/* Gives that reach to all lost blocks that the edges lead to. Returns their bytes. */
static uint64_t spread(struct graph *graph, const struct edge *edge, const struct edge *end,
                       enum reach reach)
{
    uint64_t bytes = 0;
    for (size_t depth = 0;;) {
        for (; edge < end; edge++) {
            struct node *to = &graph->nodes[edge->to];
            if (!leads_on(graph, edge, reach))
                continue;
            to->reach = reach;
            bytes += to->block.size + to->lost_through;
            to->lost_through = 0;
            graph->stack[depth++] = edge->to;
        }
        if (!depth)
            return bytes;
        const struct node *next = &graph->nodes[graph->stack[--depth]];
        edge = graph->edges.items + next->first_edge;
        end = edges_end(graph, next);
    }
}

static uint64_t spread_from(struct graph *graph, const struct node *node, enum reach reach)
{
    return spread(graph, graph->edges.items + node->first_edge, edges_end(graph, node), reach);
}

/* Of a lost ring, the first block stands for the rest. */
static void classify(struct graph *graph)
{
    const struct edge *roots = graph->roots.items;
    struct node *end = graph->nodes + graph->count;
    spread(graph, roots, roots + graph->roots.count, REACH_SURE);
    spread(graph, roots, roots + graph->roots.count, REACH_POSSIBLE);
    for (const struct node *node = graph->nodes; node < end; node++)
        if (node->reach == REACH_SURE)
            spread_from(graph, node, REACH_POSSIBLE);
    for (struct node *node = graph->nodes; node < end; node++) {
        if (node->reach != REACH_DEFINITE)
            continue;
        node->reach = REACH_INDIRECT;
        node->lost_through = spread_from(graph, node, REACH_INDIRECT);
        node->reach = REACH_DEFINITE;
    }
}

struct leak {
    struct error error;
    uint32_t stack;
};

static int compare_leaks(const void *left, const void *right)
{
    const struct error *a = left;
    const struct error *b = right;
    return ORDER(a->fault, b->fault)
               ?: ORDER(b->lost.bytes + b->lost_through, a->lost.bytes + a->lost_through);
}

static void report(const struct graph *graph)
{
    struct table leaks = {0};
    struct amount reachable = {0};
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        struct amount *amount = &reachable;
        if (node->reach != REACH_SURE) {
            uint32_t key[] = {node->reach, node->block.stack};
            struct leak *leak = table_get(&leaks, key, sizeof key, sizeof *leak);
            leak->error.fault = key[0];
            leak->error.lost_through += node->lost_through;
            leak->stack = key[1];
            amount = &leak->error.lost;
        }
        amount->bytes += node->block.size;
        amount->blocks++;
    }
    table_sort(&leaks, compare_leaks);
    for (size_t i = 0; i < leaks.count; i++) {
        const struct leak *leak = leaks.items[i];
        report_leak(graph->process, leak->error, leak->stack);
    }
    report_reachable(reachable);
}

static void search(struct graph *graph)
{
    perch_process_memory(graph->process, memcheck.index, list_blocks, graph);
    if (!graph->count)
        return;
    graph->stack = allocate(graph->count * sizeof *graph->stack);
    for (size_t i = 0; i < held.pointer_count; i++)
        add_pointer(graph, NULL, held.pointers[i]);
    perch_process_memory(graph->process, 0, scan, graph);
    advance_to(graph, UINT64_MAX);
    if (!graph->is_overdue)
        classify(graph);
}

void leaks_find(const struct perch_process *process, bool is_ending)
{
    const struct checked_process *data = perch_data_of_process(process);
    struct graph graph = {.process = process, .data = data, .is_ending = is_ending};
    if (!is_ending) {
        clock_gettime(CLOCK_MONOTONIC, &graph.deadline);
        graph.deadline.tv_sec += LONGEST_PAUSE;
    }
    if (memcheck.checks_leaks && data && !data->has_had_gap) {
        search(&graph);
        if (graph.is_overdue)
            report_note(
                process,
                "the search for leaks was given up, as it would hold the threads for over 2 s");
        else
            report(&graph);
    }
    free(graph.nodes);
    free(graph.edges.items);
    free(graph.roots.items);
    free(graph.stack);
    held.pointer_count = held.stack_count = 0;
}
