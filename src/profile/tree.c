#include "profile/tree.h"

#include "profile/coverage.h"
#include "profile/instructions.h"
#include "profile/stacks.h"
#include "trace/codec.h"
#include "trace/crew.h"

enum {
    MOST_NODES = 1 << 19,
    DEEPEST = 512,
};

/* Where a call leads. */
struct link {
    struct tree_key key;
    uint32_t node;
};

struct stored_call {
    uint32_t node;
    bool is_wanted;
};

struct builder {
    const struct catalog *catalog;
    struct tree tree;
    TALLY(struct link) links;
    VEC(struct stored_call) stored; /* by their numbers in the file */
    bool is_damaged;
};

static uint32_t outer_node_of(const struct tree *tree, uint64_t node, struct location function)
{
    while (node != TREE_ROOT && !location_equal(tree->nodes.items[node].key.function, function))
        node = tree->nodes.items[node].key.parent;
    return (uint32_t)node;
}

static uint32_t add_node(struct tree *tree, struct tree_key key, bool is_recursive)
{
    uint32_t depth = tree->nodes.items[key.parent].depth + 1;
    struct tree_node *node = tally_get(&tree->nodes, &key);
    node->depth = depth;
    node->is_recursive = is_recursive;
    return (uint32_t)(node - tree->nodes.items);
}

static uint32_t make_node(struct builder *b, struct tree_key key)
{
    struct tree *tree = &b->tree;
    uint32_t outer = outer_node_of(tree, key.parent, key.function);
    if (tree->nodes.items[key.parent].depth < DEEPEST && tree->nodes.count < MOST_NODES) {
        if (outer)
            key.site = (struct location){0};
        return add_node(tree, key, outer);
    }
    tree->is_folded = true;
    if (outer)
        return outer;
    uint32_t unknown =
        add_node(tree, (struct tree_key){.function = {&b->catalog->unknown, 0}}, false);
    return add_node(tree, (struct tree_key){.parent = unknown, .function = key.function}, false);
}

static uint32_t node_for(struct builder *b, struct tree_key key)
{
    struct link *link = tally_get(&b->links, &key);
    if (!link->node)
        link->node = make_node(b, key);
    return link->node;
}

static void add_work(struct builder *b, struct tree_work_key key, uint64_t count)
{
    if (!key.start.binary->is_left_out)
        tally_get(&b->tree.work, &key)->count += count;
}

static void enter(void *context, struct frame *frame, const struct frame *caller, bool is_counted)
{
    struct builder *b = context;
    frame->mark = node_for(
        b, (struct tree_key){caller ? caller->mark : TREE_ROOT, frame->site, frame->function});
    b->tree.nodes.items[frame->mark].calls += frame->was_entered && frame->is_wanted &&
                                              is_counted && !frame->function.binary->is_left_out;
}

static void run(void *context, const struct frame *frame, struct location start, addr_t end)
{
    if (frame->is_wanted)
        add_work(context, (struct tree_work_key){frame->mark, start, end}, 1);
}

static struct location locate_stored(const struct builder *b, addr_t address)
{
    return catalog_locate(b->catalog, b->catalog->spaces.items[0], NULL, address);
}

static void take_call(struct builder *b, struct wire_in *in)
{
    struct trace_call call = codec_get_call(in);
    wire_require(in, call.parent < b->stored.count && b->stored.count < 64 * (size_t)MOST_NODES);
    if (in->bad)
        return;
    struct stored_call parent = b->stored.items[call.parent];
    struct tree_key key = {.parent = parent.node, .function = locate_stored(b, call.function)};
    if (call.site)
        key.site = locate_stored(b, call.site);
    struct stored_call own = {node_for(b, key),
                              parent.is_wanted || location_is_in_wanted_function(key.function)};
    if (own.is_wanted && !key.function.binary->is_left_out)
        b->tree.nodes.items[own.node].calls += call.count;
    vec_push(&b->stored, own);
}

static void take_work(struct builder *b, struct wire_in *in)
{
    struct trace_work work = codec_get_work(in);
    wire_require(in, work.call && work.call < b->stored.count);
    if (in->bad || !b->stored.items[work.call].is_wanted)
        return;
    struct location start = locate_stored(b, work.code.start);
    add_work(b,
             (struct tree_work_key){b->stored.items[work.call].node, start,
                                    start.address + range_size(work.code)},
             work.count);
}

static bool take_chunk(void *member, struct bytes body)
{
    struct wire_in in = {.rest = body};
    while (in.rest.size) {
        uint64_t type = wire_get_number(&in);
        struct wire_in fields = {.rest = wire_get_bytes(&in)};
        if (type == RECORD_CALL)
            take_call(member, &fields);
        else if (type == RECORD_WORK)
            take_work(member, &fields);
        wire_require(&in, !fields.bad);
    }
    return !in.bad;
}

static void finish_chunk(void *member, const struct chunk *chunk, bool is_sound)
{
    (void)chunk;
    ((struct builder *)member)->is_damaged |= !is_sound;
}

/* Returns false if the trace has none that is whole. */
static bool take_stored_tree(struct builder *b, const struct trace *trace)
{
    struct crew_task task = {trace->reads_estimates ? CHUNK_ESTIMATED_TREE : CHUNK_TREE,
                             {FORMAT_HEADER_SIZE, trace->end},
                             take_chunk,
                             finish_chunk,
                             &b->is_damaged};
    vec_push(&b->stored, (struct stored_call){TREE_ROOT, false});
    if (b->catalog->spaces.count && trace->state == CHUNK_SOUND)
        crew_run(&trace->file, &task, b, 1, sizeof *b);
    return b->stored.count > 1 && !b->is_damaged;
}

static uint32_t flat_node_at(struct builder *b, struct location location)
{
    return node_for(b, (struct tree_key){.function = function_at(location).start});
}

static void make_flat(struct builder *b, const struct profile *profile)
{
    AUTO(coverage_drop) struct coverage coverage = coverage_of(profile);
    b->tree.is_flat = true;
    vec_each (covered, &coverage)
        add_work(
            b,
            (struct tree_work_key){flat_node_at(b, covered->start), covered->start, covered->end},
            covered->count);
    vec_each (edge, &profile->edges) {
        bool is_entry = edge->key.transfer != TRANSFER_RETURN &&
                        edge->key.transfer != TRANSFER_NOT_TAKEN &&
                        location_equal(function_at(edge->key.to).start, edge->key.to);
        bool is_call =
            edge->key.transfer == TRANSFER_CALL || edge->key.transfer == TRANSFER_INDIRECT_CALL;
        if (!location_is_wanted(edge->key.to) ||
            !(is_call ||
              (is_entry && !location_equal(function_at(edge->key.from).start, edge->key.to))))
            continue;
        uint32_t node = flat_node_at(b, edge->key.to);
        b->tree.nodes.items[node].calls += edge->count;
    }
}

struct length {
    struct tree_work_key key; /* with no node */
    uint64_t instructions;
};

static void weigh(struct tree *tree)
{
    TALLY(struct length) lengths = {0};
    vec_each (work, &tree->work) {
        struct tree_work_key key = {TREE_ROOT, work->key.start, work->key.end};
        struct length *length = tally_get(&lengths, &key);
        if (!length->instructions)
            length->instructions = instructions_between(key.start, key.end);
        tree->nodes.items[work->key.node].self += length->instructions * work->count;
    }
    tally_free(&lengths);
    for (size_t i = tree->nodes.count; i--;) {
        struct tree_node *node = &tree->nodes.items[i];
        node->total += node->self;
        if (i != TREE_ROOT)
            tree->nodes.items[node->key.parent].total += node->total;
    }
}

static void start_over(struct builder *b)
{
    tree_drop(&b->tree);
    tally_free(&b->links);
    b->tree.is_folded = false;
    (void)tally_get(&b->tree.nodes, &(struct tree_key){0});
}

struct tree tree_build(struct trace *trace, const struct profile *profile)
{
    struct builder b = {.catalog = &trace->catalog};
    start_over(&b);
    if (trace->catalog.recording.mode == TRACE_MODE_PATHS) {
        stacks_follow(trace, &(struct stacks_visitor){.context = &b, .enter = enter, .run = run});
    } else if (!take_stored_tree(&b, trace)) {
        start_over(&b);
        make_flat(&b, profile);
    }
    tally_free(&b.links);
    vec_free(&b.stored);
    tally_seal(&b.tree.nodes);
    tally_seal(&b.tree.work);
    weigh(&b.tree);
    return b.tree;
}

void tree_drop(struct tree *tree)
{
    tally_free(&tree->nodes);
    tally_free(&tree->work);
}

double tree_whole_share(const struct tree *tree, const struct catalog *catalog)
{
    uint64_t whole = 0;
    vec_each (node, &tree->nodes)
        if (node->depth == 1 && node->key.function.binary != &catalog->unknown)
            whole += node->total;
    uint64_t all = tree->nodes.items[TREE_ROOT].total;
    return all && !tree->is_flat ? (double)whole / (double)all : 0;
}
