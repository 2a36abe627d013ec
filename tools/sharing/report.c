/* Adds up the conflicts by line, and ranks the lines. */
#include "sharing.h"

#define MOST_OF_THEM 0.8

enum {
    SHOWN_THREADS = 8,
    SHOWN_PAIRS = 4,
};

/* By kind of record, and then false or true. */
struct counts {
    uint64_t of[RECORD_INVALIDATION + 1][2];
};

struct pair {
    struct counts counts;
    perch_addr cause;
    perch_addr victim;
};

struct user {
    int64_t tid;
    uint64_t touched;
    uint64_t written;
};

/* A variable or a block. */
struct object {
    perch_addr start;
    uint64_t size;
    const char *name; /* or NULL */
    struct stack allocated;
};

struct line {
    struct counts counts;
    const struct perch_process *process;
    perch_addr address;
    bool is_estimated;
    struct table pairs;
    struct table users;
    struct table objects;
};

static struct table lines;
static bool has_overflowed;

static struct line *line_at(const struct perch_process *process, perch_addr address)
{
    uint64_t key[] = {perch_process_number(process), address / LINE_SIZE};
    struct line *line = table_get(&lines, key, sizeof key, sizeof *line);
    line->process = process;
    line->address = address / LINE_SIZE * LINE_SIZE;
    return line;
}

static void note_party(struct line *line, const struct party *party, bool writes)
{
    struct user *user = table_get(&line->users, &party->tid, sizeof party->tid, sizeof *user);
    user->tid = party->tid;
    user->touched |= party->bytes;
    user->written |= writes ? party->bytes : 0;
}

static void note_conflict(const struct perch_process *process, enum record_kind kind,
                          const struct conflict *conflict)
{
    struct line *line = line_at(process, conflict->line);
    perch_addr key[] = {conflict->cause.pc, conflict->victim.pc};
    struct pair *pair = table_get(&line->pairs, key, sizeof key, sizeof *pair);
    pair->cause = key[0];
    pair->victim = key[1];
    pair->counts.of[kind][conflict->is_true != 0] += conflict->weight;
    line->counts.of[kind][conflict->is_true != 0] += conflict->weight;
    line->is_estimated |= conflict->weight > 1;
    note_party(line, &conflict->cause, true);
    note_party(line, &conflict->victim, false);
}

static void note_object(struct line *line, struct object object)
{
    *(struct object *)table_get(&line->objects, &object.start, sizeof object.start, sizeof object) =
        object;
}

static void note_owner(const struct perch_process *process, const struct ownership *ownership)
{
    const struct sharing_process *data = perch_data_of_process(process);
    struct found_block found = ownership->found;
    note_object(line_at(process, ownership->address),
                (struct object){found.start, found.block.size, NULL,
                                depot_stack(data ? &data->depot : NULL, found.block.stack)});
}

void report_records(const struct perch_batch *batch)
{
    for (const struct perch_record *record = batch->records; record < batch->records + batch->count;
         record++) {
        if (record->kind <= RECORD_INVALIDATION)
            note_conflict(batch->process, record->kind, (const struct conflict *)record->words);
        else
            note_owner(batch->process, (const struct ownership *)record->words);
    }
}

void report_overflow(void)
{
    has_overflowed = true;
}

static uint64_t sum_of(const struct counts *counts, enum record_kind kind)
{
    return counts->of[kind][false] + counts->of[kind][true];
}

static uint64_t total_of(const struct counts *counts)
{
    return sum_of(counts, RECORD_MISS) + sum_of(counts, RECORD_INVALIDATION);
}

/* Lines and pairs start with their counts. */
static int compare_counts(const void *left, const void *right)
{
    return ORDER(total_of(right), total_of(left));
}

/* Both of these start with a number. */
static int compare_first_words(const void *left, const void *right)
{
    return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* It goes by the misses, which are what padding would save. */
static const char *verdict_on(const struct counts *counts)
{
    enum record_kind kind = sum_of(counts, RECORD_MISS) ? RECORD_MISS : RECORD_INVALIDATION;
    double most = MOST_OF_THEM * (double)sum_of(counts, kind);
    return (double)counts->of[kind][false] >= most  ? "false"
           : (double)counts->of[kind][true] >= most ? "true"
                                                    : "mixed";
}

static const char *advice_on(const struct line *line)
{
    if (*verdict_on(&line->counts) == 't')
        return "the threads use the same bytes; write them less often, or give each thread a copy "
               "and combine those later";
    return line->objects.count > 1
               ? "these only lie side by side; align each to 64 bytes"
               : "put what different threads write 64 bytes apart, as with _Alignas(64)";
}

static void complete(struct line *line)
{
    uint64_t touched = 0;
    for (size_t i = 0; i < line->users.count; i++)
        touched |= ((const struct user *)line->users.items[i])->touched;
    bool is_on_heap = line->objects.count;
    for (perch_addr next = 0; touched && !is_on_heap; touched &= touched - 1) {
        perch_addr address = line->address + (uint64_t)__builtin_ctzll(touched);
        const struct perch_function *variable =
            address >= next ? perch_variable_at(line->process, address) : NULL;
        if (variable)
            note_object(line, (struct object){variable->start, variable->end - variable->start,
                                              .name = variable->name});
        next = variable ? variable->end : address >= next ? address + sizeof(uint32_t) : next;
    }
    table_sort(&line->pairs, compare_counts);
    table_sort(&line->users, compare_first_words);
    table_sort(&line->objects, compare_first_words);
}

/* Takes the lowest run off a set of bytes. */
static bool take_run(uint64_t *bytes, unsigned *first, unsigned *last)
{
    if (!*bytes)
        return false;
    uint64_t rest = *bytes & (*bytes + (*bytes & -*bytes));
    *first = (unsigned)__builtin_ctzll(*bytes);
    *last = 63 - (unsigned)__builtin_clzll(*bytes ^ rest);
    *bytes = rest;
    return true;
}

/* The innermost frame that has a line of the program's own, and not of a header or library. */
static struct frame place_of(const struct line *line, perch_addr pc)
{
    struct frames frames = frames_of(line->process, (struct stack){{pc}});
    size_t i = 0;
    while (i + 1 < frames.count && frames.items[i].file &&
           !strncmp(frames.items[i].file, "/usr/", strlen("/usr/")))
        i++;
    return frames.count ? frames.items[i] : (struct frame){0};
}

static void print_bytes(const char *deed, uint64_t bytes)
{
    const char *separator = deed;
    for (unsigned first, last; take_run(&bytes, &first, &last); separator = ",")
        printf(first == last ? "%s %u" : "%s %u-%u", separator, first, last);
}

static void print_counts(const struct counts *counts)
{
    printf("%" PRIu64 " misses (%" PRIu64 " false), %" PRIu64 " invalidations (%" PRIu64 " false)",
           sum_of(counts, RECORD_MISS), counts->of[RECORD_MISS][false],
           sum_of(counts, RECORD_INVALIDATION), counts->of[RECORD_INVALIDATION][false]);
}

static void print_object(const struct line *line, const struct object *object)
{
    bool starts_before = object->start < line->address;
    if (object->name)
        printf("   variable %s", perch_escape(object->name));
    else
        printf("   block");
    printf(" of %" PRIu64 " byte%s, ", object->size, plural(object->size));
    printf(starts_before ? "from its offset %" PRIu64 " on"
                         : "from byte %" PRIu64 " of the line on",
           starts_before ? line->address - object->start : object->start - line->address);
    puts(object->name ? "" : ", allocated");
    frames_print(frames_of(line->process, object->allocated), "     ");
}

static bool is_same_place(struct frame a, struct frame b)
{
    return a.file && b.file ? a.line == b.line && !strcmp(a.file, b.file) : a.address == b.address;
}

/* The instructions of one source line are shown as one. */
static void print_pairs(const struct line *line)
{
    struct {
        struct frame cause, victim;
        struct counts counts;
    } rows[SHOWN_PAIRS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < line->pairs.count; i++) {
        const struct pair *pair = line->pairs.items[i];
        struct frame cause = place_of(line, pair->cause);
        struct frame victim = place_of(line, pair->victim);
        size_t row = 0;
        while (row < count &&
               !(is_same_place(rows[row].cause, cause) && is_same_place(rows[row].victim, victim)))
            row++;
        if (row == SHOWN_PAIRS)
            continue;
        count += row == count;
        rows[row].cause = cause;
        rows[row].victim = victim;
        for (size_t j = 0; j < 2 * COUNT_OF(pair->counts.of); j++)
            rows[row].counts.of[j / 2][j % 2] += pair->counts.of[j / 2][j % 2];
    }
    for (size_t row = 0; row < count; row++) {
        printf("   ");
        frame_print(&rows[row].cause);
        printf(" costs ");
        frame_print(&rows[row].victim);
        putchar(' ');
        print_counts(&rows[row].counts);
        putchar('\n');
    }
}

static void print_line(const struct line *line, size_t rank)
{
    printf("%zu. %s sharing in the line at %#" PRIx64 " of pid %d: %s", rank,
           verdict_on(&line->counts), line->address, perch_process_id(line->process),
           line->is_estimated ? "about " : "");
    print_counts(&line->counts);
    putchar('\n');
    for (size_t i = 0; i < line->objects.count; i++)
        print_object(line, line->objects.items[i]);
    for (size_t i = 0; i < SMALLER(line->users.count, SHOWN_THREADS); i++) {
        const struct user *user = line->users.items[i];
        printf("   thread %" PRId64, user->tid);
        print_bytes(" writes bytes", user->written);
        print_bytes(user->written ? " and uses" : " uses bytes", user->touched & ~user->written);
        putchar('\n');
    }
    if (line->users.count > SHOWN_THREADS)
        printf("   and %zu more threads\n", line->users.count - SHOWN_THREADS);
    print_pairs(line);
    printf("   advice: %s\n\n", advice_on(line));
}

static json_t *json_of_counts(const struct counts *counts)
{
    return json_pack("{s{soso} s{soso}}", "misses", "true",
                     json_of_count(counts->of[RECORD_MISS][true]), "false",
                     json_of_count(counts->of[RECORD_MISS][false]), "invalidations", "true",
                     json_of_count(counts->of[RECORD_INVALIDATION][true]), "false",
                     json_of_count(counts->of[RECORD_INVALIDATION][false]));
}

static json_t *json_of_bytes(uint64_t bytes)
{
    json_t *list = json_array();
    for (unsigned first, last; take_run(&bytes, &first, &last);)
        json_array_append_new(list, json_pack("[ii]", first, last));
    return list;
}

static json_t *json_of_user(const struct line *line, const void *item)
{
    const struct user *user = item;
    (void)line;
    return json_pack("{sI so so}", "tid", (json_int_t)user->tid, "uses",
                     json_of_bytes(user->touched), "writes", json_of_bytes(user->written));
}

static json_t *json_of_object(const struct line *line, const void *item)
{
    const struct object *object = item;
    return json_pack("{so so sI so}", "variable", json_of_text(object->name), "size",
                     json_of_count(object->size), "offset",
                     (json_int_t)(line->address - object->start), "allocated",
                     object->name ? json_null()
                                  : frames_json(frames_of(line->process, object->allocated)));
}

static json_t *json_of_pair(const struct line *line, const void *item)
{
    const struct pair *pair = item;
    struct frame cause = place_of(line, pair->cause);
    struct frame victim = place_of(line, pair->victim);
    json_t *object =
        json_pack("{soso}", "cause", frame_json(&cause), "victim", frame_json(&victim));
    json_object_update_new(object, json_of_counts(&pair->counts));
    return object;
}

static json_t *json_of_table(const struct line *line, const struct table *table,
                             json_t *(*json_of)(const struct line *, const void *))
{
    json_t *list = json_array();
    for (size_t i = 0; i < table->count; i++)
        json_array_append_new(list, json_of(line, table->items[i]));
    return list;
}

static json_t *json_of_line(const struct line *line)
{
    json_t *object = json_pack(
        "{so si ss sb so so so ss}", "address", json_of_address(line->address), "pid",
        perch_process_id(line->process), "sharing", verdict_on(&line->counts), "estimated",
        line->is_estimated, "objects", json_of_table(line, &line->objects, json_of_object),
        "threads", json_of_table(line, &line->users, json_of_user), "pairs",
        json_of_table(line, &line->pairs, json_of_pair), "advice", advice_on(line));
    json_object_update_new(object, json_of_counts(&line->counts));
    return object;
}

void report_print(struct report_options options)
{
    json_t *list = json_array();
    size_t contended = 0;
    table_sort(&lines, compare_counts);
    for (; contended < lines.count; contended++) {
        struct line *line = lines.items[contended];
        if (total_of(&line->counts) < options.least || !total_of(&line->counts))
            break;
        if (options.top && contended >= options.top)
            continue;
        complete(line);
        if (options.as_json)
            json_array_append_new(list, json_of_line(line));
        else
            print_line(line, contended + 1);
    }
    if (options.as_json)
        return json_print(json_pack("{so so sb}", "lines", list, "contended",
                                    json_of_count(contended), "complete", !has_overflowed));
    json_decref(list);
    printf("sharing: %zu line%s had at least %" PRIu64 " misses and invalidations\n", contended,
           plural(contended), options.least);
    if (contended < lines.count && total_of(&((struct line *)lines.items[contended])->counts))
        printf("Others had up to %" PRIu64 ", and least=1 shows them. Threads that share a CPU "
               "contend only when they take turns.\n",
               total_of(&((struct line *)lines.items[contended])->counts));
    if (has_overflowed)
        puts("Only the first 32,768 lines that changed hands were followed.");
}
