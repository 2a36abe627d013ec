/* lcov's tracefile, with all the lines, functions and conditional branches of a module. */
#include "export/export.h"
#include "export/outline.h"
#include "profile/coverage.h"
#include "profile/instructions.h"

#include <inttypes.h>
#include <unistd.h>

enum fact_kind {
    FACT_FUNCTION,
    FACT_BRANCH,
    FACT_LINE,
    FACT_KINDS
};

/* A line has one for each copy that the compiler has made of it, with its busiest instruction. */
struct fact {
    struct fact_key {
        const char *file;
        uint64_t line;
        uint64_t kind;  /* enum fact_kind */
        addr_t address; /* of the branch or the function */
        const struct inlined *inlined;
    } key;
    uint64_t count;
    uint64_t taken; /* of a branch */
};

struct lcov {
    const struct export_subject *subject;
    struct image_names *names;
    struct coverage coverage;
    struct outline outline;
    TALLY(struct fact) facts;
    FILE *out;
};

static struct location at_address(const struct lcov *l, addr_t address)
{
    return (struct location){l->subject->binary, address};
}

static uint64_t highest_count(const struct lcov *l, struct range range)
{
    uint64_t highest = 0;
    for (size_t i = coverage_first(&l->coverage, at_address(l, range.start));
         i < l->coverage.count &&
         location_compare(l->coverage.items[i].start, at_address(l, range.end)) < 0;
         i++)
        highest = MAX(highest, l->coverage.items[i].count);
    return highest;
}

/* Returns the count of all edges from there. */
static uint64_t count_departures(const struct lcov *l, addr_t address, uint64_t *taken)
{
    struct location from = at_address(l, address);
    uint64_t count = 0;
    each_edge (edge, l->subject->profile, from, address + 1) {
        count += edge->count;
        *taken += edge->key.transfer == TRANSFER_TAKEN ? edge->count : 0;
    }
    return count;
}

static void add_branches(struct lcov *l, struct fact_key key, struct range range)
{
    const struct isa *isa = isa_named(l->subject->binary->cpu);
    for (struct insn insn; isa && range.start < range.end; range.start += insn.size) {
        struct bytes code = outline_bytes_at(&l->outline, range.start);
        if (!code.size && !(code = location_code(at_address(l, range.start))).size)
            return;
        isa->decode(code, range.start, &insn);
        if (!insn.size)
            return;
        if (insn.branch != BRANCH_CONDITIONAL)
            continue;
        key = (struct fact_key){key.file, key.line, FACT_BRANCH, insn.pc, NULL};
        struct fact *fact = tally_get(&l->facts, &key);
        fact->count = count_departures(l, insn.pc, &fact->taken);
    }
}

/* A loop that starts a function is no call of it. */
static uint64_t count_entries(const struct lcov *l, struct range function)
{
    struct location start = at_address(l, function.start);
    uint64_t count = coverage_at(&l->coverage, start);
    each_edge (edge, l->subject->profile, start, function.end)
        if (location_equal(edge->key.to, start) &&
            (edge->key.transfer == TRANSFER_TAKEN || edge->key.transfer == TRANSFER_JUMP))
            count -= MIN(count, edge->count);
    return count;
}

static void add_line(struct lcov *l, const struct image_line *line)
{
    struct location start = at_address(l, line->range.start);
    const struct image_symbol *symbol = image_symbols_find(&l->names->symbols, line->range);
    const char *file = texts_keep(&l->subject->trace->catalog.texts, line->file);
    uint64_t count = highest_count(l, line->range);
    struct fact_key key = {file, line->line, FACT_LINE, symbol ? symbol->range.start : 0,
                           count ? debuginfo_inlined_at(l->subject->debuginfo, start) : NULL};
    struct fact *fact = tally_get(&l->facts, &key);
    fact->count = MAX(fact->count, count);
    add_branches(l, key, line->range);
    if (!symbol || symbol->range.start != start.address)
        return;
    key = (struct fact_key){file, line->line, FACT_FUNCTION, start.address, NULL};
    for (const struct inlined *inlined = debuginfo_inlined_at(l->subject->debuginfo, start);
         inlined && inlined->call.file; inlined = inlined->caller) {
        key.file = inlined->call.file;
        key.line = inlined->call.line;
    }
    tally_get(&l->facts, &key)->count = count_entries(l, symbol->range);
}

static int compare_facts(const void *left, const void *right)
{
    const struct fact_key *a = left;
    const struct fact_key *b = right;
    if (a->file != b->file)
        return strcmp(a->file, b->file);
    if (a->kind != b->kind)
        return ORDER(a->kind, b->kind);
    return a->line != b->line ? ORDER(a->line, b->line) : ORDER(a->address, b->address);
}

static void put_function(const struct lcov *l, const struct fact *fact)
{
    struct range start = {fact->key.address, fact->key.address + 1};
    AUTO(mem_drop) char *symbol = image_symbol_name(image_symbols_find(&l->names->symbols, start));
    AUTO(mem_drop) char *name = text_printable(symbol);
    for (char *at = name; (at = strchr(at, ','));)
        *at = '_';
    fprintf(l->out, "FN:%" PRIu64 ",%s\nFNDA:%" PRIu64 ",%s\n", fact->key.line, name,
            scaled(fact->count, l->subject->scale), name);
}

/* The first way is to fall through. */
static void put_branch(const struct lcov *l, const struct fact *fact, uint64_t block)
{
    uint64_t ways[] = {fact->count - fact->taken, fact->taken};
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        fprintf(l->out, "BRDA:%" PRIu64 ",%" PRIu64 ",%zu,", fact->key.line, block, way);
        if (fact->count)
            fprintf(l->out, "%" PRIu64 "\n", scaled(ways[way], l->subject->scale));
        else
            fputs("-\n", l->out);
    }
}

/* Writes the facts of the first one's file, and returns the next. */
static const struct fact *put_file(const struct lcov *l, const struct fact *first,
                                   const struct fact *end)
{
    uint64_t found[FACT_KINDS] = {0};
    uint64_t hit[FACT_KINDS] = {0};
    uint64_t place = 0; /* among the facts of one kind on a line */
    uint64_t sum = 0;
    const struct fact *fact = first;
    fputs("SF:", l->out);
    export_put_text(l->out, first->key.file);
    fputc('\n', l->out);
    for (; fact < end && fact->key.file == first->key.file; fact++) {
        const struct fact_key *key = &fact->key;
        bool is_last = fact + 1 == end || fact[1].key.file != key->file ||
                       fact[1].key.kind != key->kind || fact[1].key.line != key->line;
        sum += fact->count;
        if (key->kind == FACT_FUNCTION) {
            put_function(l, fact);
            found[FACT_FUNCTION]++;
            hit[FACT_FUNCTION] += fact->count > 0;
        } else if (key->kind == FACT_BRANCH) {
            put_branch(l, fact, place);
            found[FACT_BRANCH] += 2;
            hit[FACT_BRANCH] += (uint64_t)(fact->taken > 0) + (fact->taken < fact->count);
        } else if (is_last) {
            fprintf(l->out, "DA:%" PRIu64 ",%" PRIu64 "\n", key->line,
                    scaled(sum, l->subject->scale));
            found[FACT_LINE]++;
            hit[FACT_LINE] += sum > 0;
        }
        place = is_last ? 0 : place + 1;
        sum = is_last ? 0 : sum;
    }
    static const char *const labels[FACT_KINDS] = {"FN", "BR", "L"};
    for (enum fact_kind kind = 0; kind < FACT_KINDS; kind++)
        fprintf(l->out, "%sF:%" PRIu64 "\n%sH:%" PRIu64 "\n", labels[kind], found[kind],
                labels[kind], hit[kind]);
    fputs("end_of_record\n", l->out);
    return fact;
}

static uint64_t put_files(const struct lcov *l)
{
    uint64_t hit = 0;
    size_t missing = 0;
    const char *example = NULL;
    const struct fact *end = l->facts.items + l->facts.count;
    fprintf(l->out, "TN:%s\n",
            l->subject->scale == 1 && !l->subject->trace->reads_estimates ? "" : "estimated");
    for (const struct fact *fact = l->facts.items; fact < end; fact = put_file(l, fact, end)) {
        if (access(fact->key.file, R_OK) && !missing++)
            example = fact->key.file;
    }
    vec_each (fact, &l->facts)
        hit += fact->count > 0;
    if (missing && hit)
        l->subject->warn("%zu of the source files, such as %s, are not on this machine; genhtml "
                         "needs them, or --ignore-errors source",
                         missing, example);
    return hit;
}

static uint64_t write_lcov(const struct export_subject *subject, FILE *out)
{
    Elf *file = debuginfo_module(subject->debuginfo, subject->binary);
    struct lcov l = {
        .subject = subject,
        .names = debuginfo_names(subject->debuginfo, subject->binary),
        .coverage = coverage_of(subject->profile),
        .outline = outline_read(file),
        .out = out,
    };
    struct range rest = {0, UINT64_MAX};
    for (struct image_line line; image_lines_find(l.names->lines, rest, &line);
         rest.start = line.range.end)
        if (location_is_wanted(at_address(&l, line.range.start)))
            add_line(&l, &line);
    tally_seal(&l.facts);
    vec_sort(&l.facts, compare_facts);
    uint64_t hit = l.facts.count ? put_files(&l) : 0;
    tally_free(&l.facts);
    outline_free(&l.outline);
    coverage_drop(&l.coverage);
    return hit;
}

static struct error *check_lcov(const struct export_subject *subject)
{
    if (debuginfo_names(subject->debuginfo, subject->binary)->lines)
        return NULL;
    return advise(fail("the profile would be empty: no file with the lines of %s is at hand",
                       subject->binary->path),
                  "name the recorded build with --module, or its debug file with --debug-file; it "
                  "must have been built with -g");
}

const struct export_format lcov_format = {
    .name = "lcov",
    .is_of_one_module = true,
    .has_counts = true,
    .check = check_lcov,
    .write = write_lcov,
};
