/* The processes that tools see, and their modules. */
#include "base/clock.h"
#include "cache/geometry.h"
#include "tool/internal.h"

#include <fcntl.h>

struct perch_process *tool_process_begin(const struct process *process, struct code_source code)
{
    struct perch_process *own = NEW(struct perch_process);
    *own = (struct perch_process){
        .pid = process->pid, .command = process_command(process), .live = process, .code = code};
    vec_push(&toolbox.processes, own);
    own->number = (uint32_t)toolbox.processes.count;
    toolbox_announce((struct perch_event){.kind = PERCH_EVENT_ATTACH, .process = own});
    return own;
}

static void let_go_of(struct perch_process *process, struct mapped_module *module)
{
    sites_drop_within(process, module->module->code);
    image_frames_free(TAKE(module->frames));
    image_layout_free(&module->layout);
    vec_free(&module->semaphores);
    fd_drop(&module->file);
}

static bool is_of(const struct perch_module *module, const struct mapping *mapping)
{
    return mapping && mapping->inode == module->inode && mapping->device == module->device;
}

/* After an exec, the memory may be another program's. */
static void lower_semaphores(const struct perch_process *process,
                             const struct mapped_module *module)
{
    AUTO(maps_free) struct maps maps = {0};
    if (module->semaphores.count && succeeded(maps_read(process->live, &maps)) &&
        is_of(module->module, maps_find(&maps, module->module->code.start)))
        vec_each (semaphore, &module->semaphores)
            semaphore_add(process->live, *semaphore, -1);
}

void tool_process_disinherit(const struct perch_process *process, const struct process *child)
{
    vec_each (module, &process->modules)
        vec_each (semaphore, &(*module)->semaphores)
            semaphore_add(child, *semaphore, -1);
}

void tool_process_end(struct perch_process *process)
{
    toolbox_announce((struct perch_event){.kind = PERCH_EVENT_DETACH, .process = process});
    vec_each (module, &process->modules) {
        lower_semaphores(process, *module);
        let_go_of(process, *module);
    }
    map_free(&process->sites);
    process->live = NULL;
    process->piece = NULL;
}

static void announce(enum perch_event_kind kind, struct perch_module *module)
{
    module->process->has_new_modules = true;
    toolbox_announce((struct perch_event){kind, .process = module->process, .module = module});
}

static void load(struct perch_process *process, const struct maps *maps,
                 const struct mapping *mapping)
{
    struct mapped_module own = {0};
    const struct image_layout *layout = &own.layout;
    if (!maps_read_layout(process->live, maps, mapping, &own.layout))
        return;
    own.file = maps_open_file(process->live, mapping);
    struct perch_module facts = {
        .process = process,
        .path = (char *)mapping->name,
        .bias = layout->bias,
        .code = {layout->code.items[0].start, vec_last(&layout->code)->end},
        .device = mapping->device,
        .inode = mapping->inode,
    };
    own.module = tool_module_new(facts, fcntl(own.file, F_DUPFD_CLOEXEC, 0), process->live->root,
                                 (struct bytes){layout->build_id, layout->build_id_size});
    vec_push(&process->modules, memcpy(NEW(struct mapped_module), &own, sizeof own));
    places_find_loader(process, *vec_last(&process->modules));
    announce(PERCH_EVENT_MODULE_LOAD, own.module);
}

/* Code may have been moved to huge pages, which have no file. */
static bool is_still_there(const struct perch_module *module, const struct maps *maps)
{
    const struct mapping *mapping = maps_find(maps, module->code.start);
    return is_of(module, mapping) || (mapping && !mapping->inode && mapping->executable);
}

void tool_process_review(struct perch_process *process, const struct maps *maps)
{
    for (size_t i = 0; i < process->modules.count && maps->list.count; i++) {
        struct mapped_module *module = process->modules.items[i];
        if (module->module->is_unloaded || is_still_there(module->module, maps))
            continue;
        module->module->is_unloaded = true;
        let_go_of(process, module);
        announce(PERCH_EVENT_MODULE_UNLOAD, module->module);
    }
    vec_each (mapping, &maps->list) {
        if (!mapping->executable || !mapping->inode || mapping->shared)
            continue;
        const struct perch_module *known = perch_module_at(process, mapping->range.start);
        if (!known)
            known = perch_module_at(process, mapping->range.end - 1);
        if (!known || known->is_unloaded)
            load(process, maps, mapping);
    }
}

/* The first reading is from when the controller began, so that the line is long enough. */
static struct runtime_clock read_clock(void)
{
    static struct runtime_clock clock;
    const uint64_t long_enough = 10 * MILLISECOND;
    if (clock.tick_time)
        return clock;
    struct ticks_reading first = toolbox.first_ticks;
    struct timespec pause =
        clock_timespec(long_enough - MIN(long_enough, clock_now() - first.time));
    nanosleep(&pause, NULL);
    struct ticks_reading now = ticks_begin().first;
    double tick_time = (double)(now.time - first.time) / (double)MAX(now.ticks - first.ticks, 1U);
    return clock = (struct runtime_clock){now.ticks, now.time, (uint64_t)(tick_time * 0x1p32)};
}

void tool_process_furnish(struct perch_process *process, struct runtime_config *config,
                          uint8_t *piece)
{
    process->piece = piece;
    config->clock = read_clock();
    each_tool(tool)
    {
        config->shared_offsets[tool->index] = tool->shared_offset;
        tool_image_copy(tool->image, piece + tool->image_offset,
                        config->geometry.tools + tool->image_offset,
                        config->geometry.code + CODE_RUNTIME_OFFSET);
    }
}

int perch_process_id(const struct perch_process *process)
{
    return process->pid;
}

uint32_t perch_process_number(const struct perch_process *process)
{
    return process->number;
}

const char *perch_process_command(const struct perch_process *process)
{
    return process->command;
}

bool perch_process_read(const struct perch_process *process, perch_addr address, void *out,
                        size_t size)
{
    return process->live && process->code.read(process->code.context, address, out, size);
}

struct perch_module *perch_module_at(const struct perch_process *process, perch_addr address)
{
    for (size_t i = process->modules.count; i--;)
        if (range_has(process->modules.items[i]->module->code, address))
            return process->modules.items[i]->module;
    return NULL;
}
