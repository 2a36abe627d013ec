#include "control/recorder.h"

#include "base/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

struct error *recorder_open(int fd, const char *path, const struct settings *settings,
                            struct progress *progress, struct recorder *out)
{
    struct trace_recording recording = {
        .recorder = "perch " PERCH_VERSION,
        .cpu = arch->isa->name,
        .time = clock_now(),
        .wall_time = clock_read(CLOCK_REALTIME),
        .window = settings->window,
        .every = settings->every,
        .burst = settings->burst,
        .skip = settings->skip,
        .mode = settings->tool == TOOL_EDGES ? TRACE_MODE_EDGES : TRACE_MODE_PATHS,
        .budget = settings->budget,
        .has_stamps = settings->timestamps,
    };
    *out = (struct recorder){.progress = progress,
                             .tool = settings->tool,
                             .slower_than = settings->slower_than,
                             .has_tools = settings->has_tools};
    if (settings->timestamps)
        out->ticks = ticks_begin();
    TRY(trace_writer_open(fd, path, &recording, &out->writer));
    struct error *error = namer_start(out->writer, &out->namer);
    if (error)
        error_free(recorder_close(out, "error"));
    return error;
}

struct error *recorder_close(struct recorder *recorder, const char *reason)
{
    const struct histogram *pauses = &recorder->pauses;
    struct trace_ending ending = {
        .time = clock_now(),
        .max_pause = pauses->max,
        .reason = reason,
        .pauses = {pauses->count, histogram_percentile(pauses, 50),
                   histogram_percentile(pauses, 99)},
    };
    if (recorder->namer)
        namer_finish(recorder->namer);
    recorder_update_progress(recorder);
    map_free(&recorder->thread_ids);
    vec_free(&recorder->blocks);
    vec_free(&recorder->stamps.out);
    map_free(&recorder->pids);
    map_free(&recorder->regions);
    ending.recorder_cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    return trace_writer_close(recorder->writer, &ending);
}

uint32_t recorder_add_subject(struct recorder *recorder, struct subject *subject)
{
    if (subject->id)
        return subject->id;
    uint32_t pid = (uint32_t)subject->process->pid;
    AUTO(mem_drop) char *command = process_command(subject->process);
    subject->id = ++recorder->process_id;
    trace_write_process(recorder->writer, &(struct trace_process){subject->id, pid, clock_now(),
                                                                  command, subject->code_of});
    map_set(&recorder->pids, pid, true);
    recorder->progress->processes = recorder->pids.count;
    return subject->id;
}

void recorder_name_thread(struct recorder *recorder, struct subject *subject, pid_t tid,
                          uint32_t *id)
{
    AUTO(mem_drop) char *name = process_thread_name(subject->process, tid);
    if (*id && !name[0])
        return;
    if (!*id)
        recorder->progress->threads = *id = ++recorder->thread_id;
    map_set(&recorder->thread_ids, (uint64_t)tid, *id);
    struct trace_thread record = {*id, recorder_add_subject(recorder, subject), (uint32_t)tid,
                                  name};
    trace_write_thread(recorder->writer, &record);
}

/* The vDSO is a whole ELF file in memory. */
static int copy_to_file(const struct process *process, struct range range)
{
    size_t size = range_size(range);
    AUTO(mem_drop) uint8_t *bytes = mem_zeroed(size, 1);
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd >= 0 && (!process_read(process, range.start, bytes, size) ||
                    write(fd, bytes, size) != (ssize_t)size))
        fd_drop(&fd);
    return fd;
}

/* A thread may be waiting, so only the start is read. That has the file's layout, Go's own build
 * id, and all of a small program. */
static uint64_t fingerprint_of(int file)
{
    AUTO(mem_drop) void *start = mem_resize(NULL, MIB(1), 1);
    ssize_t size = pread(file, start, MIB(1), 0);
    return size > 0 ? XXH3_64bits(start, (size_t)size) : 0;
}

void recorder_add_module(struct recorder *recorder, struct subject *subject, struct module *module)
{
    const struct process *process = subject->process;
    static const char deleted[] = " (deleted)";
    const struct mapping *mapping = &module->mapping;
    AUTO(mem_drop) char *path = text_copy(mapping->name[0] ? mapping->name : "[anon]");
    size_t length = strlen(path);
    if (length > strlen(deleted) && !strcmp(path + length - strlen(deleted), deleted))
        path[length - strlen(deleted)] = '\0';

    int file = -1;
    if (module->is_elf)
        file = strcmp(path, "[vdso]") ? maps_open_file(process, mapping)
                                      : copy_to_file(process, mapping->range);
    module->id = ++recorder->module_id;
    struct trace_module record = {
        .id = module->id,
        .process = recorder_add_subject(recorder, subject),
        .range = mapping->range,
        .file_offset = mapping->offset,
        .bias = module->is_elf ? module->layout.bias : mapping->range.start,
        .first_load = module->layout.first_load,
        .path = path,
        .build_id = {module->layout.build_id, module->layout.build_id_size},
        .fingerprint =
            module->layout.build_id_size || recorder->tool == TOOL_NONE ? 0 : fingerprint_of(file),
    };
    trace_write_module(recorder->writer, &record);
    if (recorder->tool == TOOL_TRACE || recorder->has_tools)
        module->frames = image_frames_read(file, record.build_id);
    namer_add_module(recorder->namer, &record, file, process->root);
}

static void list_blocks(struct recorder *recorder, const ir_list *list)
{
    const struct insn *last = NULL;
    bool starts_block = false;
    recorder->blocks.count = 0;
    vec_each (op, list) {
        const struct insn *insn = op->insn;
        starts_block |= op->kind == IR_BLOCK;
        if (!insn || insn == last || op->kind == IR_NATIVE)
            continue;
        if (starts_block)
            vec_push(&recorder->blocks,
                     (struct trace_block){.start = insn->pc, .bytes = insn->bytes});
        starts_block = false;
        last = insn;

        struct trace_block *block = vec_last(&recorder->blocks);
        block->size += insn->size;
        block->kind = (enum branch_kind)insn->branch;
        if (block->kind != BRANCH_NONE)
            block->branch_size = insn->size;
        if (op->kind == IR_BRANCH || op->kind == IR_JUMP || op->kind == IR_CALL)
            block->target = insn->target;
    }
}

/* Forgetting costs no more than a repeated record. */
static bool is_new(struct recorder *recorder, uint64_t hash)
{
    enum {
        MOST_REMEMBERED = 1 << 15
    };
    if (map_get(&recorder->regions, hash))
        return false;
    if (recorder->regions.count == MOST_REMEMBERED)
        map_clear(&recorder->regions);
    map_set(&recorder->regions, hash, true);
    return true;
}

/* The hash so far is data and not a seed: in XXH3, a small change of the seed can undo one of the
 * data. */
static bool are_blocks_new(struct recorder *recorder, const struct module *module)
{
    XXH64_hash_t hash = (uint64_t)module->generation << 32 | module->id;
    vec_each (block, &recorder->blocks) {
        uint64_t words[] = {hash, block->start, block->size};
        hash = XXH3_64bits(words, sizeof words);
    }
    return is_new(recorder, hash);
}

void recorder_add_region(struct recorder *recorder, const struct module *module, addr_t function,
                         const ir_list *list)
{
    if (recorder->tool == TOOL_NONE)
        return;
    list_blocks(recorder, list);
    if (!recorder->blocks.count || !are_blocks_new(recorder, module))
        return;
    /* All of a module's code has one generation, unless it is generated. A later, shorter block
     * could hide one that is still in use. */
    struct trace_code code = {module->id, module->generation, function, recorder->blocks.items,
                              recorder->blocks.count};
    trace_write_code(recorder->writer, &code);

    struct range range = {UINT64_MAX, 0};
    vec_each (block, &recorder->blocks) {
        range.start = MIN(range.start, block->start);
        range.end = MAX(range.end, block->start + block->size);
    }
    namer_add_code(recorder->namer, module->id, range);
}

void recorder_add_caller(struct recorder *recorder, const struct module *module, addr_t pc)
{
    uint64_t words[] = {module->id, pc};
    if (!is_new(recorder, XXH3_64bits(words, sizeof words)))
        return;
    namer_add_code(recorder->namer, module->id, (struct range){pc - 1, pc});
    struct range function = image_function_at(&module->layout, pc - 1);
    if (range_size(function))
        trace_write_function(recorder->writer,
                             &(struct trace_function){module->id, {pc - 1, pc}, function.start});
}

void recorder_add_stamp(struct recorder *recorder, uint64_t ticks)
{
    wire_series_add(&recorder->stamps, ticks_to_time(&recorder->ticks, ticks));
}

void recorder_add_segment(struct recorder *recorder, struct trace_segment *segment)
{
    if (recorder->stamps.out.count)
        segment->time = recorder->stamps.last;
    segment->stamps = wire_written(&recorder->stamps.out);
    trace_write_segment(recorder->writer, segment);
    wire_series_clear(&recorder->stamps);
}

void recorder_update_progress(struct recorder *recorder)
{
    struct trace_totals totals = trace_writer_totals(recorder->writer);
    recorder->progress->steps = totals.steps + recorder->counted;
    recorder->progress->file_bytes = totals.file_bytes;
}

void recorder_notice(struct recorder *recorder, const char *format, ...)
{
    struct progress *progress = recorder->progress;
    uint64_t index = progress->notice_count++;
    if (index >= MAX_NOTICES)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(progress->notices[index], sizeof progress->notices[index], format, arguments);
    va_end(arguments);
}
