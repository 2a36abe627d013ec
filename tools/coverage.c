/* Which blocks and source lines ran, by function. */
#include "common.h"

#include <errno.h>

/* Its addresses are those in the file, so that all processes share its counter. */
struct block {
    perch_addr start;
    perch_addr end;
    perch_counter_id counter;
};

struct file {
    struct perch_module *module; /* the first of those that it was loaded as */
    struct table blocks;
};

struct line {
    const char *source;
    uint32_t number;
    uint64_t count;
};

/* The state of a walk through a file's functions and blocks, both in the order of addresses. */
struct walk {
    const struct file *file;
    size_t next_block;
    uint64_t named_blocks;
};

static struct scope scope;
static struct table files;
static struct table all_lines;
static const char *lcov_path;
static FILE *lcov;
static bool shows_all;

static void instrument(struct perch_block *shown)
{
    struct perch_insn *first = perch_block_insn(shown, 0);
    struct perch_insn *last = perch_block_insn(shown, perch_block_length(shown) - 1);
    perch_addr start = perch_insn_address(first);
    struct perch_module *module = perch_module_at(perch_insn_process(first), start);
    if (!module || !scope_has(&scope, first))
        return;
    const char *path = perch_module_path(module);
    struct file *file = table_get(&files, path, strlen(path), sizeof *file);
    if (!file->module)
        file->module = module;

    uint64_t bias = perch_module_bias(module);
    perch_addr key[] = {start - bias, perch_insn_address(last) + perch_insn_size(last) - bias};
    struct block *block = table_get(&file->blocks, key, sizeof key, sizeof *block);
    if (!block->counter)
        *block = (struct block){key[0], key[1], perch_counter(NULL)};
    perch_count(first, block->counter, 1);
}

/* Adds up how often each byte of the function ran, and returns how many of its blocks did. */
static uint64_t count_bytes(struct walk *walk, const struct perch_function *function,
                            uint64_t *counts)
{
    const struct table *blocks = &walk->file->blocks;
    uint64_t bias = perch_module_bias(walk->file->module);
    uint64_t ran = 0;
    for (; walk->next_block < blocks->count; walk->next_block++) {
        const struct block *block = blocks->items[walk->next_block];
        if (block->start + bias >= function->end)
            break;
        uint64_t count = perch_counter_total(block->counter);
        if (block->start + bias < function->start || !count)
            continue;
        ran++;
        for (perch_addr at = block->start + bias; at < block->end + bias && at < function->end;
             at++)
            counts[at - function->start] += count;
    }
    return ran;
}

static int by_place(const void *left, const void *right)
{
    const struct line *a = left;
    const struct line *b = right;
    int order = strcmp(a->source, b->source);
    return order ? order : ORDER(a->number, b->number);
}

static void add_to_all_lines(const struct line *line)
{
    size_t size = strlen(line->source);
    char *key = allocate(size + sizeof line->number);
    memcpy(mempcpy(key, line->source, size), &line->number, sizeof line->number);
    struct line *sum = table_get(&all_lines, key, size + sizeof line->number, sizeof *sum);
    *sum = (struct line){line->source, line->number, sum->count + line->count};
    free(key);
}

struct share {
    size_t ran;
    size_t all;
};

/* Within a function, a line has run as often as its busiest instruction. */
static struct share count_lines(struct perch_module *module, const struct perch_function *function,
                                const uint64_t *counts)
{
    struct line *lines = allocate((function->end - function->start) * sizeof *lines);
    size_t count = 0;
    for (perch_addr at = function->start; at < function->end; at++) {
        struct line *line = &lines[count];
        line->count = counts[at - function->start];
        line->source = perch_line_at(module, at, &line->number);
        count += line->source && line->number &&
                 (!count || line->count != line[-1].count || by_place(line, line - 1));
    }
    qsort(lines, count, sizeof *lines, by_place);
    struct share share = {0};
    for (size_t i = 0; i < count;) {
        struct line line = lines[i];
        for (; i < count && !by_place(&line, &lines[i]); i++)
            line.count = lines[i].count > line.count ? lines[i].count : line.count;
        share.ran += line.count > 0;
        share.all++;
        if (lcov)
            add_to_all_lines(&line);
    }
    free(lines);
    return share;
}

static void print_row(uint64_t blocks, struct share bytes, struct share lines, const char *name)
{
    char line_text[48] = "-";
    if (lines.all)
        snprintf(line_text, sizeof line_text, "%zu/%zu", lines.ran, lines.all);
    printf("%8" PRIu64 " %5.0f%% %11s  %s\n", blocks, 100 * (double)bytes.ran / (double)bytes.all,
           line_text, perch_escape(name));
}

static void report_function(const struct perch_function *function, void *context)
{
    const size_t largest = 1 << 24; /* the size comes from the target */
    struct walk *walk = context;
    struct share bytes = {.all = function->end - function->start};
    if (!bytes.all || bytes.all > largest)
        return;
    uint64_t *counts = allocate(bytes.all * sizeof *counts);
    uint64_t blocks = count_bytes(walk, function, counts);
    walk->named_blocks += blocks;
    if (blocks || shows_all || lcov) {
        struct share lines = count_lines(walk->file->module, function, counts);
        for (size_t i = 0; i < bytes.all; i++)
            bytes.ran += counts[i] > 0;
        if (blocks || shows_all)
            print_row(blocks, bytes, lines, function->name);
    }
    free(counts);
}

static int by_start(const void *left, const void *right)
{
    return ORDER(((const struct block *)left)->start, ((const struct block *)right)->start);
}

static void report_file(struct file *file)
{
    uint64_t blocks = 0;
    for (size_t i = 0; i < file->blocks.count; i++)
        blocks += perch_counter_total(((struct block *)file->blocks.items[i])->counter) > 0;
    if (!blocks)
        return;
    printf("%s: %" PRIu64 " blocks\n%8s %6s %11s  %s\n",
           perch_escape(perch_module_path(file->module)), blocks, "blocks", "bytes", "lines",
           "function");
    table_sort(&file->blocks, by_start);
    struct walk walk = {.file = file};
    perch_module_functions(file->module, scope.function ? scope.function : "*", report_function,
                           &walk);
    if (walk.named_blocks < blocks)
        printf("%8" PRIu64 " %6s %11s  (no symbol)\n", blocks - walk.named_blocks, "-", "-");
}

static void write_lcov(void)
{
    table_sort(&all_lines, by_place);
    for (size_t i = 0; i < all_lines.count;) {
        const char *source = ((const struct line *)all_lines.items[i])->source;
        struct share share = {0};
        fprintf(lcov, "SF:%s\n", perch_escape(source));
        for (const struct line *line;
             i < all_lines.count && !strcmp((line = all_lines.items[i])->source, source); i++) {
            fprintf(lcov, "DA:%" PRIu32 ",%" PRIu64 "\n", line->number, line->count);
            share.ran += line->count > 0;
            share.all++;
        }
        fprintf(lcov, "LF:%zu\nLH:%zu\nend_of_record\n", share.all, share.ran);
    }
}

static void fail_to_write(void)
{
    perch_fail("choose another place with lcov=FILE", "cannot write %s: %s", lcov_path,
               strerror(errno));
}

static void on_event(const struct perch_event *event)
{
    if (event->kind != PERCH_EVENT_END)
        return;
    scope_check(&scope);
    for (size_t i = 0; i < files.count; i++)
        report_file(files.items[i]);
    if (!lcov)
        return;
    write_lcov();
    if (fflush(lcov) || ferror(lcov) || fclose(lcov))
        fail_to_write();
}

void perch_tool_start(void)
{
    scope = scope_from_options();
    shows_all = option_flag("all");
    lcov_path = option_text("lcov");
    lcov = lcov_path ? fopen(lcov_path, "we") : NULL;
    if (lcov_path && !lcov)
        fail_to_write();
    perch_on_block(instrument);
    perch_on_event(on_event);
}
