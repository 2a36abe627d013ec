/* The controller's side of maps: it lays them out, and reads and prints them as bpftrace would. */
#include "run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

enum {
    BAR_WIDTH = 52,
    KEY_INDENT = 4,
    VALUE_INDENT = 8,
    LABEL_SIZE = 24,
};

/* A private copy of a cell. */
struct row {
    const struct map *map;
    char *label; /* the keys as text */
    bool is_zeroed;
    uint64_t words[]; /* the key, then the value */
};

/* The rows of one key. */
struct entry {
    struct row **rows;
    size_t row_count;
    uint64_t count; /* for AVG and STATS, as is the next */
    uint64_t total;
    uint64_t value; /* what it is sorted by */
};

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory)
        abort();
    return memory;
}

static void lay_out(struct run *run, struct map *map, uint32_t *line)
{
    struct map_layout *layout = &map->layout;
    layout->shards = layout->aggregation == PLAIN || map->is_looked_up_in_target ? 1 : SHARDS;
    layout->table = (struct table){
        .key_words = layout->aggregation != PLAIN,
        .value_words = map->type.words,
        .only_grows = !map->is_shrunk,
    };
    for (size_t i = 0; i < map->key_count; i++)
        layout->table.key_words += map->keys[i].words;
    bool adds = layout->aggregation == COUNT || layout->aggregation == SUM;
    if (adds && !map->key_count && !map->is_looked_up_in_target)
        layout->counter = perch_counter(NULL);
    uint64_t most_keys = map->key_count ? UINT64_MAX : (uint64_t)layout->buckets * layout->shards;
    table_lay_out(&layout->table, most_keys, line);
    run->program.maps[map->number] = *layout;
}

uint32_t maps_lay_out(struct run *run, uint32_t first_line)
{
    struct script *script = &run->script;
    uint32_t line = first_line;
    for (size_t i = 0; i < script->map_count; i++)
        lay_out(run, &script->maps[i], &line);
    if (script->thread_names)
        lay_out(run, script->thread_names, &line);
    return line;
}

void maps_take_counters(struct run *run)
{
    for (size_t i = 0; i < run->script.map_count; i++) {
        struct map *map = &run->script.maps[i];
        uint64_t total = map->layout.counter ? perch_counter_total(map->layout.counter) : 0;
        if (total == map->counted)
            continue;
        table_add(run->memory, &map->layout.table, &(uint64_t){0}, total - map->counted);
        map->counted = total;
    }
}

void map_sweep(struct run *run, const struct map *map, enum sweep sweep)
{
    const struct table *table = &map->layout.table;
    uint64_t key[MOST_WORDS], value[MOST_WORDS];
    for (uint32_t i = 0, used = table_cells_used(run->memory, table); i < used; i++)
        table_sweep(run->memory, table, i, sweep, key, value);
}

static char *label_of(const struct run *run, const struct map *map, const uint64_t *words)
{
    char *label;
    size_t size;
    FILE *out = open_memstream(&label, &size);
    if (!out)
        abort();
    for (size_t i = 0; i < map->key_count; words += map->keys[i++].words) {
        struct type type = map->keys[i];
        type.is_signed = true;
        fputs(i ? ", " : "[", out);
        value_print(run, type, words, KEY_INDENT, out);
    }
    fputs(map->key_count ? "]" : "", out);
    fclose(out);
    return realloc(label, size + 1);
}

static size_t read_rows(struct run *run, const struct map *map, enum sweep sweep, uint32_t used,
                        struct row **rows)
{
    const struct table *table = &map->layout.table;
    size_t size = (table->key_words + (size_t)table->value_words) * sizeof(uint64_t);
    uint64_t words[2 * MOST_WORDS];
    size_t count = 0;
    for (uint32_t i = 0; i < used; i++) {
        enum presence presence =
            table_sweep(run->memory, table, i, sweep, words, words + table->key_words);
        if (presence == IS_MISSING)
            continue;
        struct row *row = rows[count++] = allocate(0, sizeof *row + size);
        *row = (struct row){map, label_of(run, map, words), presence == IS_ZEROED};
        memcpy(row->words, words, size);
    }
    return count;
}

/* Stacks and symbols go by their text, which is the same in all processes. */
static int compare_keys(const struct row *a, const struct row *b)
{
    const struct map *map = a->map;
    for (size_t i = 0, at = 0; i < map->key_count; at += map->keys[i++].words) {
        int order = 0;
        if (is_scalar(map->keys[i]))
            order = ORDER(a->words[at], b->words[at]);
        else if (map->keys[i].kind == TYPE_STRING)
            order = memcmp(&a->words[at], &b->words[at], map->keys[i].words * sizeof(uint64_t));
        if (order)
            return order;
    }
    return strcmp(a->label, b->label);
}

static int compare_rows(const void *a, const void *b)
{
    return compare_keys(*(struct row *const *)a, *(struct row *const *)b);
}

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    const struct map *map = a->rows[0]->map;
    int order = is_signed(map->type) ? ORDER((int64_t)a->value, (int64_t)b->value)
                                     : ORDER(a->value, b->value);
    return order ? order : ORDER(a->rows, b->rows);
}

static const uint64_t *value_in(const struct row *row)
{
    return &row->words[row->map->layout.table.key_words];
}

static uint64_t bucket_of(const struct row *row)
{
    return value_in(row)[-1] / row->map->layout.shards;
}

static void add_up(const struct map *map, struct entry *entry)
{
    const struct map_layout *layout = &map->layout;
    bool is_average = layout->aggregation == AVG || layout->aggregation == STATS;
    bool is_first = true;
    for (size_t i = 0; i < entry->row_count && is_scalar(map->type); i++) {
        const struct row *row = entry->rows[i];
        uint64_t value = *value_in(row);
        if (row->is_zeroed)
            continue;
        if (is_average)
            *(bucket_of(row) ? &entry->total : &entry->count) += value;
        entry->value = is_first ? value : compute(layout->operation, entry->value, value);
        is_first = false;
    }
    if (is_average)
        entry->value = compute(DO_DIVIDE_SIGNED, entry->total, entry->count);
}

static size_t group_rows(const struct map *map, struct row **rows, size_t count,
                         struct entry *entries)
{
    qsort(rows, count, sizeof *rows, compare_rows);
    size_t entry_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!i || map->layout.aggregation == PLAIN || compare_keys(rows[i - 1], rows[i]))
            entries[entry_count++].rows = &rows[i];
        entries[entry_count - 1].row_count++;
    }
    for (size_t i = 0; i < entry_count; i++)
        add_up(map, &entries[i]);
    qsort(entries, entry_count, sizeof *entries, compare_entries);
    return entry_count;
}

static void name_power(char *out, unsigned power)
{
    snprintf(out, LABEL_SIZE, "%u%.*s", 1U << power % 10, power >= 10, &" KMGTPE"[power / 10]);
}

static void name_bound(char *out, const struct map_layout *layout, uint64_t steps)
{
    int64_t bound = (int64_t)((uint64_t)layout->min + steps * (uint64_t)layout->step);
    int shift = !bound ? 0 : bound % (1 << 20) == 0 ? 20 : bound % 1024 == 0 ? 10 : 0;
    snprintf(out, LABEL_SIZE, "%" PRId64 "%.*s", bound / (1 << shift), shift > 0,
             &" KM"[shift / 10]);
}

static void name_bucket(char *out, size_t size, const struct map_layout *layout, unsigned bucket)
{
    char low[LABEL_SIZE] = "...", high[LABEL_SIZE] = "...";
    if (layout->aggregation == LHIST) {
        bool is_last = bucket == layout->buckets - 1U;
        if (bucket)
            name_bound(low, layout, bucket - 1);
        if (!is_last)
            name_bound(high, layout, bucket);
    } else if (bucket > 2) {
        name_power(low, bucket - 2);
        name_power(high, bucket - 1);
    } else if (bucket) {
        snprintf(out, size, "[%u]", bucket - 1);
        return;
    } else {
        snprintf(high, sizeof high, "0");
    }
    snprintf(out, size, "%c%s, %s)", bucket ? '[' : '(', low, high);
}

static void print_histogram(const struct map_layout *layout, const struct entry *entry,
                            uint64_t divisor)
{
    uint64_t counts[MOST_LINEAR_BUCKETS + 2] = {0};
    for (size_t i = 0; i < entry->row_count; i++)
        if (bucket_of(entry->rows[i]) < layout->buckets)
            counts[bucket_of(entry->rows[i])] += *value_in(entry->rows[i]);
    uint64_t largest = 0;
    unsigned start = 0, end = 0;
    for (unsigned i = 0; i < layout->buckets; i++) {
        start = largest ? start : i;
        end = counts[i] ? i + 1 : end;
        largest = compute(DO_MAX, largest, counts[i]);
    }
    putchar('\n');
    for (unsigned i = start; i < end; i++) {
        char name[3 * LABEL_SIZE], bar[BAR_WIDTH + 1] = "";
        name_bucket(name, sizeof name, layout, i);
        memset(bar, '@', (size_t)((float)counts[i] / (float)largest * BAR_WIDTH));
        printf("%-16s%8" PRIu64 " |%-*s|\n", name, counts[i] / divisor, BAR_WIDTH, bar);
    }
}

static void print_entry(struct run *run, const struct map *map, const struct entry *entry,
                        uint64_t divisor)
{
    printf("%s%s: ", map->name, entry->rows[0]->label);
    uint64_t quotient = compute(with_sign(DO_DIVIDE, is_signed(map->type)), entry->value, divisor);
    if (map->layout.aggregation >= HIST)
        print_histogram(&map->layout, entry, divisor);
    else if (map->layout.aggregation == STATS)
        printf("count %" PRIu64 ", average %" PRId64 ", total %" PRId64, entry->count,
               (int64_t)entry->value, (int64_t)entry->total);
    else
        value_print(run, map->type, is_scalar(map->type) ? &quotient : value_in(entry->rows[0]),
                    VALUE_INDENT, stdout);
}

void map_print(struct run *run, const struct map *map, enum sweep sweep, uint64_t top,
               uint64_t divisor)
{
    uint32_t used = table_cells_used(run->memory, &map->layout.table);
    struct row **rows = allocate(used, sizeof *rows);
    size_t row_count = read_rows(run, map, sweep, used, rows);
    struct entry *entries = allocate(row_count, sizeof *entries);
    size_t count = group_rows(map, rows, row_count, entries);
    for (size_t i = top && top < count ? count - top : 0; i < count; i++) {
        print_entry(run, map, &entries[i], divisor ? divisor : 1);
        if (i + 1 < count && map->type.kind != TYPE_STACK)
            putchar('\n');
    }
    bool is_average = map->layout.aggregation == AVG || map->layout.aggregation == STATS;
    fputs(is_average ? "\n\n" : "\n", stdout);
    for (size_t i = 0; i < row_count; i++) {
        free(rows[i]->label);
        free(rows[i]);
    }
    free(rows);
    free(entries);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const struct map *const *)a)->name, (*(const struct map *const *)b)->name);
}

void maps_print_all(struct run *run)
{
    size_t count = run->script.map_count;
    const struct map *maps[MOST_MAPS];
    for (size_t i = 0; i < count; i++)
        maps[i] = &run->script.maps[i];
    qsort(maps, count, sizeof *maps, compare_names);
    fputs("\n\n", stdout);
    for (size_t i = 0; i < count; i++)
        map_print(run, maps[i], SWEEP_KEEP, 0, 1);
    fflush(stdout);
    for (size_t i = 0; i < count; i++) {
        uint64_t dropped = table_dropped(run->memory, &maps[i]->layout.table);
        if (dropped)
            fprintf(stderr, "perch: warning: %s was full, and dropped %" PRIu64 " updates\n",
                    maps[i]->name, dropped);
    }
}
