/* A function's instructions with their counts, among their source lines. */
#include "base/file.h"
#include "cli/report.h"
#include "export/outline.h"
#include "profile/coverage.h"
#include "profile/instructions.h"

#include <inttypes.h>

#define LARGEST_SOURCE MIB(64)

enum {
    TEXT_WIDTH = 40,
    SOURCE_WIDTH = 160,
};

struct row {
    struct location place;
    uint64_t count;
    char *text;
    struct source_line line;
    const struct inlined *inlined;
    bool follows_hole; /* code that is neither in the trace nor in a file */
    bool is_conditional;
    uint64_t taken;
    const struct edge *busiest; /* of those to other functions, or NULL */
};

struct listing {
    VEC(struct row) rows;
    uint64_t instructions;
};

struct source {
    const char *key;
    bool is_read;
    char *text;
    VEC(const char *) lines;
};

struct annotator {
    const struct input *input;
    struct coverage coverage;
    const struct binary *outlined;
    struct outline outline;
    TALLY(struct source) sources;
};

static void annotator_drop(struct annotator *a)
{
    vec_each (source, &a->sources) {
        free(source->text);
        vec_free(&source->lines);
    }
    tally_free(&a->sources);
    outline_free(&a->outline);
    coverage_drop(&a->coverage);
}

static void listing_drop(struct listing *listing)
{
    vec_each (row, &listing->rows)
        free(row->text);
    vec_free(&listing->rows);
}

/* What ran, or else what the file has. */
static struct bytes code_at(struct annotator *a, struct location place)
{
    struct bytes code = location_code(place);
    if (code.size)
        return code;
    if (a->outlined != place.binary) {
        Elf *file = debuginfo_module(a->input->debuginfo, place.binary);
        outline_free(&a->outline);
        a->outline = outline_read(file);
        a->outlined = place.binary;
    }
    return outline_bytes_at(&a->outline, place.address);
}

static void add_edges(const struct profile *profile, struct function function, struct row *row)
{
    each_edge (edge, profile, row->place, row->place.address + 1) {
        row->is_conditional |=
            edge->key.transfer == TRANSFER_TAKEN || edge->key.transfer == TRANSFER_NOT_TAKEN;
        row->taken += edge->key.transfer == TRANSFER_TAKEN ? edge->count : 0;
        bool leaves = edge->key.transfer != TRANSFER_RETURN &&
                      !location_equal(function_at(edge->key.to).start, function.start);
        if (leaves && (!row->busiest || edge->count > row->busiest->count))
            row->busiest = edge;
    }
}

/* The start of the next known code. */
static addr_t skip_hole(struct location place, addr_t end)
{
    vec_each (span, &place.binary->code)
        if (span->range.start > place.address)
            return MIN(span->range.start, end);
    return end;
}

static struct source_line line_at(struct annotator *a, struct location place)
{
    struct source_line known = source_line_at(place);
    struct image_lines *lines =
        known.file ? NULL : debuginfo_names(a->input->debuginfo, place.binary)->lines;
    struct image_line line;
    if (!lines || !image_lines_find(lines, (struct range){place.address, place.address + 1}, &line))
        return known;
    return (struct source_line){texts_keep(&a->input->trace->catalog.texts, line.file), line.line};
}

static struct listing list_function(struct annotator *a, struct function function)
{
    AUTO(spans_free) struct spans extent = function_extent(function);
    const struct isa *isa = isa_named(function.start.binary->cpu);
    struct listing listing = {0};
    struct location at = {function.start.binary, 0};
    addr_t expected = function.start.address;
    vec_each (span, &extent) {
        for (at.address = MAX(at.address, span->range.start);
             isa && at.address < span->range.end;) {
            struct bytes code = code_at(a, at);
            struct insn insn = {0};
            if (code.size)
                isa->decode(code, at.address, &insn);
            if (!insn.size) {
                at.address = skip_hole(at, span->range.end);
                continue;
            }
            struct row row = {.place = at,
                              .count = coverage_at(&a->coverage, at),
                              .text = isa->disassemble(code, at.address),
                              .line = line_at(a, at),
                              .inlined = debuginfo_inlined_at(a->input->debuginfo, at),
                              .follows_hole = at.address != expected};
            add_edges(a->input->profile, function, &row);
            vec_push(&listing.rows, row);
            listing.instructions += row.count;
            expected = at.address += insn.size;
        }
    }
    return listing;
}

/* NULL if the file is not at hand. */
static const char *source_text(struct annotator *a, struct source_line line)
{
    struct source *source = tally_get(&a->sources, &line.file);
    if (!source->is_read && line.file) {
        source->text = file_read_regular(line.file, LARGEST_SOURCE, NULL);
        for (char *at = source->text; at && (at = strpbrk(at, "\t\r"));)
            *at = ' ';
        for (char *rest = source->text; rest;)
            vec_push(&source->lines, strsep(&rest, "\n"));
    }
    source->is_read = true;
    return line.line - 1 < source->lines.count ? source->lines.items[line.line - 1] : NULL;
}

static void print_source(struct annotator *a, const struct row *row)
{
    const char *text = source_text(a, row->line);
    AUTO(mem_drop) char *name = row->inlined ? inlined_name(row->inlined, NAME_BRIEF) : NULL;
    AUTO(mem_drop)
    char *heading = text_format("%s:%u%s%s%s  %s", basename(row->line.file), row->line.line,
                                name ? " [inlined " : "", name ? name : "", name ? "]" : "",
                                text ? text + strspn(text, " ") : "");
    AUTO(mem_drop) char *cut = text_format("%.*s", SOURCE_WIDTH, heading);
    print_untrusted(cut);
    putchar('\n');
}

static void print_row(const struct row *row)
{
    if (row->count)
        printf("%13" PRIu64, row->count);
    else
        printf("%13s", ".");
    printf("  %8" PRIx64 "  %-*s", row->place.address,
           row->is_conditional || row->busiest ? TEXT_WIDTH : 0, row->text);
    if (row->is_conditional)
        printf(" taken %.1f%%", percent_of(row->taken, row->count));
    if (row->busiest) {
        AUTO(mem_drop) char *name = location_name(row->busiest->key.to);
        fputs(" -> ", stdout);
        print_within(name, NAME_WIDTH);
        if (!row->is_conditional && row->busiest->count < row->count)
            printf(" in %.1f%%", percent_of(row->busiest->count, row->count));
    }
    putchar('\n');
}

static void print_function(struct annotator *a, struct function function)
{
    AUTO(listing_drop) struct listing listing = list_function(a, function);
    AUTO(mem_drop) char *name = function_name(function, NAME_FULL);
    AUTO(mem_drop)
    char *heading = text_format("%s in %s: %s instructions executed", name,
                                function.start.binary->path, cli_count(listing.instructions).text);
    putchar('\n');
    print_untrusted(heading);
    puts("\n");
    vec_each (row, &listing.rows) {
        bool is_first = row == listing.rows.items;
        if (row->follows_hole)
            printf("%13s\n", "...");
        if (row->line.file &&
            (is_first || row->line.file != row[-1].line.file ||
             row->line.line != row[-1].line.line || row->inlined != row[-1].inlined))
            print_source(a, row);
        print_row(row);
    }
}

void report_print_annotated(const struct report *report)
{
    AUTO(annotator_drop)
    struct annotator a = {.input = report->input, .coverage = coverage_of(report->input->profile)};
    vec_each (function, &report->functions)
        print_function(&a, *function);
}

static json_t *json_of_row(struct annotator *a, const struct row *row)
{
    json_t *object = json_object();
    json_put(object, "address", json_of_address(row->place.address));
    json_put(object, "count", json_of_count(row->count));
    json_put(object, "text", json_of_text(row->text));
    json_put(object, "taken", row->is_conditional ? json_of_count(row->taken) : json_null());
    json_put(object, "file", json_of_text(row->line.file));
    json_put(object, "line", row->line.file ? json_of_count(row->line.line) : json_null());
    json_put(object, "source", json_of_text(source_text(a, row->line)));
    json_put(object, "inlined", json_of_inlined(row->inlined));
    return object;
}

void report_put_annotated(const struct report *report, json_t *root)
{
    AUTO(annotator_drop)
    struct annotator a = {.input = report->input, .coverage = coverage_of(report->input->profile)};
    json_t *functions = json_array();
    vec_each (function, &report->functions) {
        AUTO(listing_drop) struct listing listing = list_function(&a, *function);
        json_t *rows = json_array();
        vec_each (row, &listing.rows)
            json_array_append_new(rows, json_of_row(&a, row));
        json_t *object = json_object();
        json_put(object, "name", json_of_name(*function));
        json_put_place(object, function->start);
        json_put(object, "instructions", rows);
        json_array_append_new(functions, object);
    }
    json_put(root, "annotated", functions);
}
