/* pprof's profile.proto. Protobuf needs only numbers and byte strings, which are a trace's too. */
#include "export/export.h"
#include "export/portions.h"
#include "trace/wire.h"

enum field {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    LOCATION_LINE = 4,
};

enum {
    WIRE_TYPE_BITS = 3,
    LENGTH_DELIMITED = 2,
};

struct function_id {
    struct function_key {
        struct function function; /* an inlined one has only its symbol */
        const char *file;
    } key;
    uint64_t id;
};

struct location_id {
    struct location_key {
        struct location place; /* all zero if it is not known where in the function */
        struct location function;
    } key;
    uint64_t id;
};

struct sample {
    struct sample_key {
        uint64_t node;
        uint64_t location;
    } key;
    uint64_t instructions;
    uint64_t calls;
};

struct pprof {
    const struct export_subject *subject;
    struct wire_out out; /* fields may come in any order */
    struct texts texts;
    struct map string_ids; /* by the kept text, counting from 1 */
    TALLY(struct function_id) functions;
    TALLY(struct location_id) locations;
    TALLY(struct sample) samples;
};

static void put_number(struct wire_out *out, unsigned field, uint64_t number)
{
    wire_put_number(out, field << WIRE_TYPE_BITS);
    wire_put_number(out, number);
}

static void put_bytes(struct wire_out *out, unsigned field, struct bytes bytes)
{
    wire_put_number(out, field << WIRE_TYPE_BITS | LENGTH_DELIMITED);
    wire_put_bytes(out, bytes);
}

/* Frees the message. */
static void put_message(struct wire_out *out, unsigned field, struct wire_out *message)
{
    put_bytes(out, field, wire_written(message));
    vec_free(message);
}

/* One whose fields are numbers, counting from 1. */
#define MESSAGE(...) message_of((uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static struct wire_out message_of(const uint64_t *numbers, size_t count)
{
    struct wire_out message = {0};
    for (unsigned i = 0; i < count; i++)
        put_number(&message, i + 1, numbers[i]);
    return message;
}

static uint64_t string_id(struct pprof *p, const char *untrusted)
{
    AUTO(mem_drop) char *printable = text_printable(untrusted ? untrusted : "");
    const char *text = texts_keep(&p->texts, printable);
    if (!map_get(&p->string_ids, (uintptr_t)text)) {
        map_set(&p->string_ids, (uintptr_t)text, p->string_ids.count + 1);
        put_bytes(&p->out, PROFILE_STRING, (struct bytes){(const uint8_t *)text, strlen(text)});
    }
    return map_get(&p->string_ids, (uintptr_t)text) - 1;
}

static uint64_t function_id(struct pprof *p, struct function function, const char *file)
{
    struct function_key key = {function, file};
    struct function_id *known = tally_get(&p->functions, &key);
    if (known->id)
        return known->id;
    known->id = p->functions.count;
    AUTO(mem_drop) char *name = function_name(function, NAME_BRIEF);
    uint64_t name_id = string_id(p, name);
    /* Given no other name, pprof would take this one for mangled, and cut what is in brackets. */
    uint64_t symbol_id =
        function.symbol && strcmp(function.symbol, name) != 0 ? string_id(p, function.symbol) : 0;
    uint64_t file_id = string_id(p, file);
    struct wire_out message = MESSAGE(known->id, name_id, symbol_id, file_id);
    put_message(&p->out, PROFILE_FUNCTION, &message);
    return known->id;
}

static void put_line(struct pprof *p, struct wire_out *location, struct function function,
                     struct source_line line)
{
    uint64_t id = function_id(p, function, line.file);
    struct wire_out message = MESSAGE(id, line.line);
    put_message(location, LOCATION_LINE, &message);
}

static uint64_t location_id(struct pprof *p, struct location place, struct location function)
{
    struct location_key key = {place, function};
    struct location_id *known = tally_get(&p->locations, &key);
    if (known->id)
        return known->id;
    known->id = p->locations.count;
    struct location at = place.binary ? place : function;
    bool is_mapped = at.binary != &p->subject->trace->catalog.unknown;
    struct wire_out message =
        MESSAGE(known->id, is_mapped ? at.binary->index + 1 : 0, at.address + at.binary->bias);
    struct source_line line = source_line_at(at);
    const struct inlined *inlined =
        place.binary ? debuginfo_inlined_at(p->subject->debuginfo, place) : NULL;
    for (; inlined; line = inlined->call, inlined = inlined->caller)
        put_line(p, &message, (struct function){.symbol = inlined->symbol}, line);
    put_line(p, &message, function_at(function), line);
    put_message(&p->out, PROFILE_LOCATION, &message);
    return known->id;
}

static struct sample *sample_at(struct pprof *p, uint64_t node, struct location place)
{
    struct sample_key key = {
        node, location_id(p, place, p->subject->tree->nodes.items[node].key.function)};
    return tally_get(&p->samples, &key);
}

static void gather_samples(struct pprof *p)
{
    const struct tree *tree = p->subject->tree;
    AUTO(portioner_drop) struct portioner portioner = {.debuginfo = p->subject->debuginfo};
    for (size_t i = 1; i < tree->nodes.count; i++)
        if (tree->nodes.items[i].calls)
            sample_at(p, i, (struct location){0})->calls += tree->nodes.items[i].calls;
    vec_each (work, &tree->work) {
        const struct portioned *code = portions_of(&portioner, work);
        vec_each (portion, &code->portions)
            sample_at(p, work->key.node, portion->line.file ? portion->start : (struct location){0})
                ->instructions += portion->instructions * work->count;
    }
}

static void put_sample(struct pprof *p, const struct sample *sample, const uint64_t *sites)
{
    const struct tree_node *nodes = p->subject->tree->nodes.items;
    struct wire_out stack = {0};
    wire_put_number(&stack, sample->key.location);
    for (uint64_t node = sample->key.node; nodes[node].key.parent != TREE_ROOT;
         node = nodes[node].key.parent)
        wire_put_number(&stack, sites[node]);
    struct wire_out values = {0};
    wire_put_number(&values, scaled(sample->calls, p->subject->scale));
    wire_put_number(&values, scaled(sample->instructions, p->subject->scale));

    struct wire_out message = {0};
    put_message(&message, SAMPLE_LOCATIONS, &stack);
    put_message(&message, SAMPLE_VALUES, &values);
    put_message(&p->out, PROFILE_SAMPLE, &message);
}

static void put_samples(struct pprof *p)
{
    const struct tree *tree = p->subject->tree;
    AUTO(mem_drop) uint64_t *sites = mem_zeroed(tree->nodes.count, sizeof *sites);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct tree_key *key = &tree->nodes.items[i].key;
        if (key->parent != TREE_ROOT)
            sites[i] = location_id(p, key->site, tree->nodes.items[key->parent].key.function);
    }
    vec_each (sample, &p->samples)
        put_sample(p, sample, sites);
}

static void put_mapping(struct pprof *p, const struct binary *binary)
{
    uint64_t path = string_id(p, binary->path);
    uint64_t build_id = string_id(p, binary->build_id);
    bool has_lines = binary->lines.count;
    struct wire_out message = MESSAGE(binary->index + 1, binary->mapped.start + binary->bias,
                                      binary->mapped.end + binary->bias, binary->file_offset, path,
                                      build_id, true, has_lines, has_lines, has_lines);
    put_message(&p->out, PROFILE_MAPPING, &message);
}

/* pprof takes the first for the program. */
static void put_mappings(struct pprof *p)
{
    const struct catalog *catalog = &p->subject->trace->catalog;
    const struct binary *program = NULL;
    if (succeeded(export_find_main(catalog, p->subject->profile, &program)))
        put_mapping(p, program);
    vec_each (binary, &catalog->binaries)
        if (*binary != program)
            put_mapping(p, *binary);
}

static void put_heading(struct pprof *p)
{
    const struct export_subject *subject = p->subject;
    AUTO(mem_drop) char *remark = export_remark(subject);
    string_id(p, "");
    uint64_t unit = string_id(p, "count");
    uint64_t types[] = {string_id(p, "calls"), string_id(p, "instructions")};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct wire_out message = MESSAGE(types[i], unit);
        put_message(&p->out, PROFILE_SAMPLE_TYPE, &message);
    }
    put_number(&p->out, PROFILE_DEFAULT_SAMPLE_TYPE, types[1]);
    put_number(&p->out, PROFILE_TIME, subject->trace->catalog.recording.wall_time);
    put_number(&p->out, PROFILE_DURATION,
               trace_duration(subject->trace, &subject->profile->totals));
    if (remark)
        put_number(&p->out, PROFILE_COMMENT, string_id(p, remark));
}

static uint64_t write_pprof(const struct export_subject *subject, FILE *out)
{
    struct pprof p = {.subject = subject};
    put_heading(&p);
    put_mappings(&p);
    gather_samples(&p);
    put_samples(&p);
    fwrite(p.out.items, 1, p.out.count, out);

    uint64_t count = p.samples.count;
    vec_free(&p.out);
    texts_free(&p.texts);
    map_free(&p.string_ids);
    tally_free(&p.functions);
    tally_free(&p.locations);
    tally_free(&p.samples);
    return count;
}

const struct export_format pprof_format = {
    .name = "pprof",
    .has_stacks = true,
    .has_counts = true,
    .write = write_pprof,
};
