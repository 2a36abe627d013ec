#include "trace/catalog.h"

#include "trace/codec.h"
#include "trace/crew.h"

#include <inttypes.h>
#include <stdatomic.h>

/* A few kilobytes can decompress to any number of records. This is some 20 million blocks. */
#define MAX_MEMORY MIB(2048)

enum {
    ENTRY_OVERHEAD = 64, /* of malloc and a map */
    INDEX_OVERHEAD = 32, /* of the tables that find a block */
};

static void *new_entry(struct catalog *catalog, size_t size)
{
    catalog->memory += size + ENTRY_OVERHEAD;
    return mem_zeroed(1, size);
}

static bool fits_memory(const struct catalog *catalog)
{
    return catalog->memory + catalog->texts.memory <= MAX_MEMORY;
}

static void note_time(struct catalog *catalog, uint64_t time)
{
    catalog->last_time = MAX(catalog->last_time, time);
}

static uint64_t time_between(uint64_t start, uint64_t end)
{
    return end > start ? end - start : 0;
}

static void add_recording(struct catalog *catalog, struct wire_in *in)
{
    struct trace_recording recording = codec_get_recording(in);
    wire_require(in, !catalog->has_recording);
    if (in->bad)
        return;
    recording.recorder = texts_keep(&catalog->texts, recording.recorder);
    recording.cpu = texts_keep(&catalog->texts, recording.cpu);
    catalog->recording = recording;
    catalog->has_recording = true;
    note_time(catalog, recording.time);
}

static void add_ending(struct catalog *catalog, struct wire_in *in)
{
    struct trace_ending ending = codec_get_ending(in);
    if (in->bad)
        return;
    ending.reason = texts_keep(&catalog->texts, ending.reason);
    catalog->ending = ending;
    catalog->has_ending = true;
    catalog->max_pause = MAX(catalog->max_pause, ending.max_pause);
    catalog->pauses = ending.pauses;
    note_time(catalog, ending.time);
}

static void add_cost(struct catalog *catalog, struct wire_in *in)
{
    struct trace_cost cost = codec_get_cost(in);
    if (in->bad)
        return;
    catalog->cost = cost;
    catalog->has_cost = true;
    note_time(catalog, cost.time);
}

static void add_sum(struct catalog *catalog, struct wire_in *in)
{
    struct trace_sum sum = codec_get_sum(in);
    if (!in->bad)
        catalog->sum = sum;
}

static struct catalog_space *new_space(struct catalog *catalog)
{
    struct catalog_space *space = new_entry(catalog, sizeof *space);
    vec_push(&catalog->spaces, space);
    return space;
}

static void add_process(struct catalog *catalog, struct wire_in *in)
{
    struct trace_process record = codec_get_process(in);
    const struct catalog_process *lender =
        record.code_of ? map_get_pointer(&catalog->process_ids, record.code_of) : NULL;
    wire_require(in, !map_get(&catalog->process_ids, record.id) && (lender || !record.code_of));
    if (in->bad)
        return;
    struct catalog_process *process = new_entry(catalog, sizeof *process);
    process->pid = record.pid;
    process->space = lender ? lender->space : new_space(catalog);
    process->command = texts_keep(&catalog->texts, record.command);
    vec_push(&catalog->processes, process);
    map_set_pointer(&catalog->process_ids, record.id, process);
    note_time(catalog, record.time);
}

static void add_thread(struct catalog *catalog, struct wire_in *in)
{
    struct trace_thread record = codec_get_thread(in);
    const struct catalog_process *process = map_get_pointer(&catalog->process_ids, record.process);
    struct catalog_thread *thread = map_get_pointer(&catalog->thread_ids, record.id);
    wire_require(in, process && (!thread || thread->process == process));
    if (in->bad)
        return;
    if (!thread) {
        thread = new_entry(catalog, sizeof *thread);
        *thread = (struct catalog_thread){
            .index = catalog->threads.count, .process = process, .tid = record.tid};
        vec_push(&catalog->threads, thread);
        map_set_pointer(&catalog->thread_ids, record.id, thread);
    }
    thread->name = texts_keep(&catalog->texts, record.name);
}

static bool is_anonymous(const struct trace_module *module)
{
    return strcmp(module->path, "[anon]") == 0;
}

/* Modules whose addresses mean the same code have the same identity. */
static char *identity_of(const struct trace_module *module, const struct catalog_space *space,
                         const char *build_id)
{
    if (*build_id)
        return text_format("id %s", build_id);
    if (is_anonymous(module))
        return text_format("space %p", (const void *)space);
    /* In a file that is not ELF, addresses count from wherever the mapping starts. */
    uint64_t origin = module->bias == module->range.start ? module->file_offset : 0;
    return text_format("file %" PRIu64 " %" PRIu64 " %s", module->fingerprint, origin,
                       module->path);
}

static struct binary *binary_of(struct catalog *catalog, const struct trace_module *module,
                                const struct catalog_space *space)
{
    AUTO(mem_drop) char *build_id = build_id_text(module->build_id);
    AUTO(mem_drop) char *identity = identity_of(module, space, build_id);
    uint64_t key = (uintptr_t)texts_keep(&catalog->texts, identity);
    struct binary *binary = map_get_pointer(&catalog->binary_identities, key);
    if (binary)
        return binary;

    binary = new_entry(catalog, sizeof *binary);
    binary->index = catalog->binaries.count;
    binary->path = texts_keep(&catalog->texts, module->path);
    binary->name = basename(binary->path);
    binary->build_id = texts_keep(&catalog->texts, build_id);
    const char *cpu = *module->cpu ? module->cpu : catalog->recording.cpu;
    binary->cpu = texts_keep(&catalog->texts, cpu ? cpu : "");
    binary->first_load = module->first_load;
    binary->fingerprint = module->fingerprint;
    binary->bias = is_anonymous(module) ? 0 : module->bias;
    vec_push(&catalog->binaries, binary);
    map_set_pointer(&catalog->binary_identities, key, binary);
    return binary;
}

static struct range in_binary(const struct catalog_module *module, struct range range)
{
    return (struct range){range.start - module->bias, range.end - module->bias};
}

static void add_module(struct catalog *catalog, struct wire_in *in)
{
    struct trace_module record = codec_get_module(in);
    struct catalog_process *process = map_get_pointer(&catalog->process_ids, record.process);
    wire_require(in, process && !map_get(&catalog->module_ids, record.id));
    if (in->bad)
        return;
    struct catalog_module *module = new_entry(catalog, sizeof *module);
    *module = (struct catalog_module){
        .space = process->space,
        .binary = binary_of(catalog, &record, process->space),
        .range = record.range,
        .bias = is_anonymous(&record) ? 0 : record.bias,
        .is_generated = is_anonymous(&record) && !record.build_id.size,
    };
    binary_add_mapping(module->binary, in_binary(module, record.range), record.file_offset);
    vec_push(&process->space->modules, module);
    map_set_pointer(&catalog->module_ids, record.id, module);
}

static const struct catalog_module *require_module(struct catalog *catalog, struct wire_in *in,
                                                   uint32_t id)
{
    const struct catalog_module *module = map_get_pointer(&catalog->module_ids, id);
    wire_require(in, module);
    return in->bad ? NULL : module;
}

static void add_span(struct catalog *catalog, struct spans *spans, struct range range,
                     const char *text, uint64_t number)
{
    if (spans_add(spans, range, text, number))
        catalog->memory += sizeof(struct span) + ENTRY_OVERHEAD;
}

static void add_to_function(struct catalog *catalog, const struct catalog_module *module,
                            struct range code, addr_t function)
{
    if (catalog->detail >= DETAIL_NAMES)
        add_span(catalog, &module->binary->functions, in_binary(module, code), NULL,
                 function - module->bias);
}

static void add_function(struct catalog *catalog, struct wire_in *in)
{
    struct trace_function function = codec_get_function(in);
    const struct catalog_module *module = require_module(catalog, in, function.module);
    if (module)
        add_to_function(catalog, module, function.range, function.start);
}

static void keep_block(struct catalog *catalog, const struct catalog_module *module,
                       struct trace_block block)
{
    block.start -= module->bias;
    block.target -= module->bias;
    if (catalog->detail >= DETAIL_CODE && binary_add_block(module->binary, &block))
        catalog->memory += sizeof block + sizeof(struct span) + block.size + ENTRY_OVERHEAD;
}

/* Its name may come later. */
static void put_aside(struct catalog *catalog, struct catalog_space *space,
                      struct trace_block block, const struct trace_code *code)
{
    if (catalog->detail < DETAIL_NAMES)
        return;
    size_t size = catalog->detail >= DETAIL_CODE ? block.size : 0;
    block.bytes = size ? memcpy(mem_zeroed(size, 1), block.bytes, size) : NULL;
    vec_push(&space->layers.blocks, (struct layered_block){block, code->function, code->generation,
                                                           space->blocks.all.count - 1});
    catalog->memory += 2 * (sizeof(struct layered_block) + size + ENTRY_OVERHEAD);
}

static void add_name(struct catalog *catalog, struct wire_in *in)
{
    struct trace_name name = codec_get_name(in);
    const struct catalog_process *process = map_get_pointer(&catalog->process_ids, name.process);
    wire_require(in, process && name.range.start < name.range.end);
    if (in->bad || catalog->detail < DETAIL_NAMES)
        return;
    struct layers *layers = &process->space->layers;
    name.text = texts_keep(&catalog->texts, name.text);
    vec_push(&layers->names, (struct layered_name){name, layers->names.count, 0});
    catalog->memory += sizeof(struct binary) + sizeof(struct layered_name) + ENTRY_OVERHEAD;
}

const struct catalog_module *catalog_add_layer(struct catalog *catalog,
                                               const struct catalog_module *first)
{
    const struct binary *like = first->binary;
    struct catalog_module *module = NEW(struct catalog_module);
    *module = *first;
    module->binary = NEW(struct binary);
    *module->binary = (struct binary){catalog->binaries.count, like->path, like->name,
                                      like->build_id, .cpu = like->cpu};
    vec_push(&catalog->binaries, module->binary);
    vec_push(&catalog->layers, module);
    return module;
}

static void add_code(struct catalog *catalog, struct wire_in *in)
{
    struct trace_code code = codec_get_code(in);
    const struct catalog_module *module = require_module(catalog, in, code.module);
    if (!module)
        return;
    struct trace_block block = {0};
    struct range adjoining = {0};
    for (size_t i = 0; i < code.block_count; i++) {
        block = codec_get_block(in, &block);
        catalog->memory += sizeof(struct linked_block) + INDEX_OVERHEAD;
        wire_require(in, fits_memory(catalog));
        if (in->bad)
            break;
        struct linked_block linked = {
            .start = block.start,
            .end = block.start + block.size,
            .target = block.target,
            .generation = code.generation,
            .branch_size = block.branch_size,
            .kind = (uint8_t)block.kind,
            .module = module,
        };
        vec_push(&module->space->blocks.all, linked);
        if (!code.function)
            code.function = block.start;
        if (module->is_generated) {
            put_aside(catalog, module->space, block, &code);
            continue;
        }
        keep_block(catalog, module, block);
        if (linked.start != adjoining.end) {
            add_to_function(catalog, module, adjoining, code.function);
            adjoining.start = linked.start;
        }
        adjoining.end = linked.end;
    }
    add_to_function(catalog, module, adjoining, code.function);
}

static void add_symbol(struct catalog *catalog, struct wire_in *in)
{
    struct trace_symbol symbol = codec_get_symbol(in);
    const struct catalog_module *module = require_module(catalog, in, symbol.module);
    if (module && catalog->detail >= DETAIL_NAMES)
        add_span(catalog, &module->binary->symbols, in_binary(module, symbol.range),
                 texts_keep(&catalog->texts, symbol.name), 0);
}

static void add_line(struct catalog *catalog, struct wire_in *in)
{
    struct trace_line line = codec_get_line(in);
    const struct catalog_module *module = require_module(catalog, in, line.module);
    if (module && catalog->detail >= DETAIL_NAMES)
        add_span(catalog, &module->binary->lines, in_binary(module, line.range),
                 texts_keep(&catalog->texts, line.file), line.line);
}

static void add_window(struct catalog *catalog, struct wire_in *in)
{
    struct trace_window window = codec_get_window(in);
    if (in->bad)
        return;
    if (catalog->version < 3) {
        window.burst = catalog->recording.burst;
        window.skip = catalog->recording.skip;
    }
    if (catalog->detail >= DETAIL_CODE) {
        vec_push(&catalog->window_list, window);
        catalog->memory += sizeof window;
    }
    catalog->windows++;
    catalog->last_window = MAX(catalog->last_window, window.number);
    catalog->window_time += time_between(window.start_time, window.end_time);
    catalog->recorded_time += (double)time_between(window.start_time, window.end_time) *
                              burst_share(window.burst, window.skip);
    catalog->max_pause = MAX(catalog->max_pause, window.max_pause);
    note_time(catalog, window.end_time);
}

static void count_reason(struct reasons *reasons, const char *kept_name, uint64_t time)
{
    if (!map_get(&reasons->positions, (uintptr_t)kept_name)) {
        vec_push(&reasons->all, (struct reason){.name = kept_name});
        map_set(&reasons->positions, (uintptr_t)kept_name, reasons->all.count);
    }
    uint64_t position = map_get(&reasons->positions, (uintptr_t)kept_name);
    reasons->all.items[position - 1].count++;
    reasons->all.items[position - 1].time += time;
}

static void add_gap(struct catalog *catalog, struct wire_in *in)
{
    struct trace_gap gap = codec_get_gap(in);
    if (in->bad)
        return;
    count_reason(&catalog->gaps, texts_keep(&catalog->texts, gap.reason),
                 time_between(gap.start_time, gap.end_time));
    note_time(catalog, gap.end_time);
}

static void add_loss(struct catalog *catalog, struct wire_in *in)
{
    struct trace_loss loss = codec_get_loss(in);
    if (in->bad)
        return;
    count_reason(&catalog->losses, texts_keep(&catalog->texts, loss.reason), 0);
    note_time(catalog, loss.time);
}

static void (*const adders[])(struct catalog *, struct wire_in *) = {
    [RECORD_RECORDING] = add_recording,
    [RECORD_PROCESS] = add_process,
    [RECORD_THREAD] = add_thread,
    [RECORD_MODULE] = add_module,
    [RECORD_CODE] = add_code,
    [RECORD_SYMBOL] = add_symbol,
    [RECORD_LINE] = add_line,
    [RECORD_WINDOW] = add_window,
    [RECORD_GAP] = add_gap,
    [RECORD_LOSS] = add_loss,
    [RECORD_ENDING] = add_ending,
    [RECORD_COST] = add_cost,
    [RECORD_SUM] = add_sum,
    [RECORD_FUNCTION] = add_function,
    [RECORD_NAME] = add_name,
};

bool catalog_add(struct catalog *catalog, struct bytes records)
{
    struct wire_in in = {.rest = records};
    while (in.rest.size) {
        uint64_t type = wire_get_number(&in);
        struct wire_in fields = {.rest = wire_get_bytes(&in)};
        if (!in.bad && type < COUNT_OF(adders) && adders[type])
            adders[type](catalog, &fields);
        wire_require(&in, !fields.bad && fits_memory(catalog));
    }
    return !in.bad;
}

struct linker {
    const struct catalog *catalog;
    _Atomic size_t *next_space; /* shared by all linkers */
};

static void link_spaces(void *member)
{
    const struct linker *linker = member;
    const struct catalog *catalog = linker->catalog;
    for (size_t i; (i = atomic_fetch_add(linker->next_space, 1)) < catalog->spaces.count;) {
        blocks_link(&catalog->spaces.items[i]->blocks);
        if (catalog->recording.mode == TRACE_MODE_EDGES)
            blocks_index_branches(&catalog->spaces.items[i]->blocks);
    }
}

static void link_all_spaces(const struct catalog *catalog)
{
    _Atomic size_t next_space = 0;
    size_t count = MIN(crew_size_for(catalog->memory), MAX(catalog->spaces.count, 1U));
    AUTO(mem_drop) struct linker *linkers = mem_zeroed(count, sizeof *linkers);
    for (size_t i = 0; i < count; i++)
        linkers[i] = (struct linker){catalog, &next_space};
    crew_each(link_spaces, linkers, count, sizeof *linkers);
}

void catalog_finish(struct catalog *catalog)
{
    vec_each (space, &catalog->spaces)
        layers_sort_out(catalog, *space);
    catalog->unknown = (struct binary){.index = catalog->binaries.count,
                                       .path = "[unknown]",
                                       .name = "[unknown]",
                                       .build_id = "",
                                       .cpu = ""};
    catalog->wanted_time = (struct range){0, UINT64_MAX};
    link_all_spaces(catalog);
    vec_each (binary, &catalog->binaries)
        binary_index(*binary);
}

static void free_with_values(struct map *map)
{
    map_each (entry, map)
        free(map_pointer(entry->value));
    map_free(map);
}

static void free_reasons(struct reasons *reasons)
{
    vec_free(&reasons->all);
    map_free(&reasons->positions);
}

void catalog_free(struct catalog *catalog)
{
    vec_each (space, &catalog->spaces) {
        blocks_free(&(*space)->blocks);
        vec_free(&(*space)->modules);
        layers_free(&(*space)->layers);
        free(*space);
    }
    vec_each (binary, &catalog->binaries)
        binary_free(*binary);
    vec_each (layer, &catalog->layers)
        free(*layer);
    vec_free(&catalog->layers);
    vec_free(&catalog->spaces);
    vec_free(&catalog->processes);
    vec_free(&catalog->threads);
    vec_free(&catalog->binaries);
    free_reasons(&catalog->gaps);
    free_reasons(&catalog->losses);
    free_with_values(&catalog->process_ids);
    free_with_values(&catalog->thread_ids);
    free_with_values(&catalog->module_ids);
    free_with_values(&catalog->binary_identities);
    texts_free(&catalog->texts);
    vec_free(&catalog->window_list);
}

struct location catalog_locate(const struct catalog *catalog, const struct catalog_space *space,
                               const struct linked_block *block, addr_t address)
{
    if (block)
        return module_locate(block->module, address);
    /* That of generated code may reach over others. */
    const struct catalog_module *found = NULL;
    for (size_t i = space->modules.count; i-- > 0 && (!found || found->is_generated);)
        if (range_has(space->modules.items[i]->range, address))
            found = space->modules.items[i];
    return found ? module_locate(found, address) : (struct location){&catalog->unknown, address};
}
