/* Callgrind's format, for callgrind_annotate and KCachegrind, with a cost for each instruction. */
#include "export/export.h"
#include "profile/instructions.h"

#include <inttypes.h>

/* Of an instruction, or of the calls that it makes to one function. */
struct cost {
    struct cost_key {
        struct location function;
        struct location place;
        struct location callee; /* all zero for the instruction's own */
    } key;
    uint64_t instructions;
    uint64_t calls;
};

struct stretch {
    struct stretch_key {
        struct location function;
        struct location start;
        addr_t end;
    } key;
    uint64_t count;
};

enum name_kind {
    OBJECT,
    SOURCE,
    FUNCTION,
    NAME_KINDS
};

struct callgrind {
    FILE *out;
    double scale;
    TALLY(struct cost) costs;
    struct texts texts;
    struct map numbers[NAME_KINDS]; /* by the kept text */
};

static void gather_instructions(struct callgrind *c, const struct tree *tree)
{
    TALLY(struct stretch) stretches = {0};
    vec_each (work, &tree->work) {
        struct stretch_key key = {tree->nodes.items[work->key.node].key.function, work->key.start,
                                  work->key.end};
        tally_get(&stretches, &key)->count += work->count;
    }
    vec_each (stretch, &stretches) {
        each_instruction (at, stretch->key.start, stretch->key.end) {
            struct cost_key key = {.function = stretch->key.function, .place = at};
            tally_get(&c->costs, &key)->instructions += stretch->count;
        }
    }
    tally_free(&stretches);
}

/* Readers add up all calls to a function, so a recursive one must not bring its cost again. */
static void gather_calls(struct callgrind *c, const struct tree *tree)
{
    vec_each (node, &tree->nodes) {
        if (node->key.parent == TREE_ROOT || !node->total)
            continue;
        struct location caller = tree->nodes.items[node->key.parent].key.function;
        struct cost_key key = {caller,
                               node->key.site.binary ? branch_ending_at(node->key.site) : caller,
                               node->key.function};
        struct cost *cost = tally_get(&c->costs, &key);
        cost->calls += node->calls;
        cost->instructions += node->is_recursive ? 0 : node->total;
    }
}

static int compare_costs(const void *left, const void *right)
{
    const struct cost_key *a = left;
    const struct cost_key *b = right;
    int order = location_compare(a->function, b->function);
    if (!order)
        order = location_compare(a->place, b->place);
    if (order || !a->callee.binary || !b->callee.binary)
        return order ? order : ORDER(!!a->callee.binary, !!b->callee.binary);
    return location_compare(a->callee, b->callee);
}

/* A name that starts with a bracket is safe only after its number. */
static void put_name(struct callgrind *c, const char *label, enum name_kind kind, const char *name)
{
    uint64_t key = (uintptr_t)texts_keep(&c->texts, name ? name : "???");
    bool is_new = !map_get(&c->numbers[kind], key);
    if (is_new)
        map_set(&c->numbers[kind], key, c->numbers[kind].count + 1);
    fprintf(c->out, "%s=(%" PRIu64 ")%s", label, map_get(&c->numbers[kind], key),
            is_new ? " " : "");
    export_put_text(c->out, is_new ? map_pointer(key) : "");
    fputc('\n', c->out);
}

static void put_function(struct callgrind *c, const char *const labels[NAME_KINDS],
                         struct location start)
{
    AUTO(mem_drop) char *name = function_name(function_at(start), NAME_FULL);
    put_name(c, labels[OBJECT], OBJECT, start.binary->path);
    put_name(c, labels[SOURCE], SOURCE, source_line_at(start).file);
    put_name(c, labels[FUNCTION], FUNCTION, name);
}

/* Returns the sum of the instructions' own costs. */
static uint64_t put_costs(struct callgrind *c)
{
    const char *file = NULL;
    uint64_t total = 0;
    vec_each (cost, &c->costs) {
        const struct cost_key *key = &cost->key;
        if (cost == c->costs.items || !location_equal(cost[-1].key.function, key->function)) {
            put_function(c, (const char *[]){"ob", "fl", "fn"}, key->function);
            file = source_line_at(key->function).file;
        }
        struct source_line line = source_line_at(key->place);
        if (line.file && line.file != file) {
            file = line.file;
            put_name(c, "fi", SOURCE, file);
        }
        if (key->callee.binary) {
            put_function(c, (const char *[]){"cob", "cfi", "cfn"}, key->callee);
            /* With no calls, as for one made before the window, the cost would be the caller's. */
            fprintf(c->out, "calls=%" PRIu64 " 0x%" PRIx64 " %u\n",
                    MAX(scaled(cost->calls, c->scale), 1U), key->callee.address,
                    source_line_at(key->callee).line);
        }
        fprintf(c->out, "0x%" PRIx64 " %u %" PRIu64 "\n", key->place.address, line.line,
                scaled(cost->instructions, c->scale));
        total += key->callee.binary ? 0 : scaled(cost->instructions, c->scale);
    }
    return total;
}

static void put_heading(const struct export_subject *subject, FILE *out)
{
    const struct catalog *catalog = &subject->trace->catalog;
    AUTO(mem_drop) char *remark = export_remark(subject);
    fputs("# callgrind format\nversion: 1\ncreator: perch " PERCH_VERSION "\ncmd: ", out);
    export_put_text(out, catalog->processes.count ? catalog->processes.items[0]->command : "");
    if (remark)
        fprintf(out, "\ndesc: Note: %s", remark);
    fprintf(out, "\npositions: instr line\nevents: Ir\nsummary: %" PRIu64 "\n\n",
            scaled(subject->tree->nodes.items[TREE_ROOT].total, subject->scale));
}

static uint64_t write_callgrind(const struct export_subject *subject, FILE *out)
{
    struct callgrind c = {.out = out, .scale = subject->scale};
    gather_instructions(&c, subject->tree);
    gather_calls(&c, subject->tree);
    tally_seal(&c.costs);
    vec_sort(&c.costs, compare_costs);
    put_heading(subject, out);
    fprintf(out, "\ntotals: %" PRIu64 "\n", put_costs(&c));

    uint64_t count = c.costs.count;
    tally_free(&c.costs);
    texts_free(&c.texts);
    for (enum name_kind kind = 0; kind < NAME_KINDS; kind++)
        map_free(&c.numbers[kind]);
    return count;
}

const struct export_format callgrind_format = {
    .name = "callgrind",
    .has_stacks = true,
    .has_counts = true,
    .write = write_callgrind,
};
