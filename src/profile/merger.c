#include "profile/merger.h"

#include "profile/scale.h"

#include <inttypes.h>
#include <xxhash.h>

#define FILE_IDENTITY "file:"

char *binary_identity(const struct binary *binary, uint64_t origin)
{
    if (*binary->build_id)
        return text_copy(binary->build_id);
    if (binary_is_anonymous(binary))
        return text_format("anon:%016" PRIx64 ":%zu", origin, binary->index);
    return text_format(FILE_IDENTITY "%016" PRIx64 ":%" PRIu64 ":%s", binary->fingerprint,
                       binary->file_offset, binary->fingerprint ? binary->name : binary->path);
}

uint64_t identity_fingerprint(const char *identity)
{
    size_t length = strlen(FILE_IDENTITY);
    return strncmp(identity, FILE_IDENTITY, length) ? 0 : strtoull(identity + length, NULL, 16);
}

uint64_t trace_origin(const struct trace *trace)
{
    const struct catalog *catalog = &trace->catalog;
    uint64_t words[] = {catalog->recording.time, catalog->recording.wall_time,
                        catalog->processes.count ? catalog->processes.items[0]->pid : 0};
    return XXH3_64bits(words, sizeof words);
}

struct binary *merger_find_binary(struct merger *merger, const char *identity)
{
    return map_get_pointer(&merger->by_identity, (uintptr_t)texts_keep(&merger->texts, identity));
}

struct binary *merger_binary(struct merger *merger, const char *identity)
{
    struct binary *binary = merger_find_binary(merger, identity);
    if (binary)
        return binary;
    binary = NEW(struct binary);
    *binary =
        (struct binary){.index = merger->binaries.count, .path = "", .build_id = "", .cpu = ""};
    vec_push(&merger->binaries, binary);
    map_set_pointer(&merger->by_identity, (uintptr_t)texts_keep(&merger->texts, identity), binary);
    return binary;
}

void merger_describe(struct merger *merger, struct binary *binary, const struct binary *model)
{
    if (!*binary->path) {
        binary->path = texts_keep(&merger->texts, model->path);
        binary->build_id = texts_keep(&merger->texts, model->build_id);
        binary->cpu = texts_keep(&merger->texts, model->cpu);
        binary->first_load = model->first_load;
        binary->fingerprint = model->fingerprint;
    }
    binary_add_mapping(binary, model->mapped, model->file_offset);
}

void merger_add_source(struct merger *merger, struct merger_source source)
{
    merger->time.start =
        merger->recordings ? MIN(merger->time.start, source.time.start) : source.time.start;
    merger->time.end = MAX(merger->time.end, source.time.end);
    merger->recordings += source.recordings;
    merger->lost += source.lost;
    merger->branches += source.branches;
    merger->scaled_branches += source.branches * source.scale;
}

struct merger_source merger_source_of(const struct trace *trace, const struct profile *profile)
{
    uint64_t start = trace->catalog.recording.wall_time;
    return (struct merger_source){
        .recordings = MAX(trace->catalog.sum.recordings, 1U),
        .lost = trace_count_lost(trace, &profile->totals) + (trace->state != CHUNK_SOUND),
        .time = {start, start + trace_duration(trace, &profile->totals)},
        .branches = (double)profile->branches,
        .scale = profile->scale,
    };
}

static void copy_spans(struct merger *merger, struct spans *to, const struct spans *from)
{
    vec_each (span, from)
        spans_add(to, span->range, span->text ? texts_keep(&merger->texts, span->text) : NULL,
                  span->number);
}

static const struct binary *copy_binary(struct merger *merger, const struct binary *from,
                                        uint64_t origin)
{
    AUTO(mem_drop) char *identity = binary_identity(from, origin);
    struct binary *to = merger_binary(merger, identity);
    merger_describe(merger, to, from);
    copy_spans(merger, &to->symbols, &from->symbols);
    copy_spans(merger, &to->lines, &from->lines);
    copy_spans(merger, &to->functions, &from->functions);
    vec_each (block, &from->blocks)
        binary_add_block(to, block);
    return to;
}

/* `copies` has the merger's binary for each of a trace's. */
static struct location moved(const struct binary *const *copies, struct location location)
{
    return (struct location){location.binary ? copies[location.binary->index] : NULL,
                             location.address};
}

/* One trace's counts, on their way into the merger. */
struct addend {
    const struct binary *const *copies;
    const struct profile *profile;
    const struct tree *tree;
    double scale;
};

static void add_tree(struct merger *merger, struct tree *sum, const struct addend *addend)
{
    const struct tree *tree = addend->tree;
    AUTO(mem_drop) uint64_t *numbers = mem_zeroed(tree->nodes.count, sizeof *numbers);
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct tree_node *from = &tree->nodes.items[i];
        struct tree_key key = {numbers[from->key.parent], moved(addend->copies, from->key.site),
                               moved(addend->copies, from->key.function)};
        /* Among stacks, a function on its own would pass for an outermost one. */
        if (tree->is_flat && i != TREE_ROOT) {
            const struct tree_node *unknown =
                tally_get(&sum->nodes, &(struct tree_key){.function.binary = &merger->unknown});
            key.parent = (uint64_t)(unknown - sum->nodes.items);
        }
        struct tree_node *to = tally_get(&sum->nodes, &key);
        to->calls += scaled(from->calls, addend->scale);
        numbers[i] = (uint64_t)(to - sum->nodes.items);
    }
    vec_each (work, &tree->work) {
        struct tree_work_key key = {numbers[work->key.node], moved(addend->copies, work->key.start),
                                    work->key.end};
        tally_get(&sum->work, &key)->count += scaled(work->count, addend->scale);
    }
    merger->has_stacks |= !tree->is_flat;
}

static void add_counts(struct merger *merger, struct merged *sum, struct addend addend)
{
    vec_each (edge, &addend.profile->edges) {
        struct edge_key key = {moved(addend.copies, edge->key.from),
                               moved(addend.copies, edge->key.to), edge->key.transfer};
        if (location_is_wanted(edge->key.from))
            tally_get(&sum->edges, &key)->count += scaled(edge->count, addend.scale);
    }
    add_tree(merger, &sum->tree, &addend);
}

static void add_estimates_of_sum(struct merger *merger, struct trace *trace,
                                 const struct binary *const *copies)
{
    trace->reads_estimates = true;
    AUTO(profile_drop) struct profile *profile = profile_count(trace);
    AUTO(tree_drop) struct tree tree = tree_build(trace, profile);
    add_counts(merger, &merger->estimated, (struct addend){copies, profile, &tree, 1});
    trace->reads_estimates = false;
}

void merger_add_trace(struct merger *merger, struct trace *trace, const struct profile *profile)
{
    const struct catalog *catalog = &trace->catalog;
    AUTO(mem_drop)
    const struct binary **copies = mem_zeroed(catalog->binaries.count + 1, sizeof *copies);
    vec_each (binary, &catalog->binaries)
        copies[(*binary)->index] = copy_binary(merger, *binary, trace_origin(trace));
    copies[catalog->unknown.index] = &merger->unknown;

    AUTO(tree_drop) struct tree tree = tree_build(trace, profile);
    add_counts(merger, &merger->recorded, (struct addend){copies, profile, &tree, 1});
    if (trace_has_estimates(trace))
        add_estimates_of_sum(merger, trace, copies);
    else
        add_counts(merger, &merger->estimated,
                   (struct addend){copies, profile, &tree, profile->scale});
    merger_add_source(merger, merger_source_of(trace, profile));
}

void merger_drop(struct merger *merger)
{
    vec_each (binary, &merger->binaries) {
        binary_free(*binary);
        free(*binary);
    }
    vec_free(&merger->binaries);
    map_free(&merger->by_identity);
    texts_free(&merger->texts);
    tally_free(&merger->recorded.edges);
    tally_free(&merger->estimated.edges);
    tree_drop(&merger->recorded.tree);
    tree_drop(&merger->estimated.tree);
}
