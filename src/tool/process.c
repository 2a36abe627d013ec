/* The processes that tools see, and their modules. */
#include "base/clock.h"
#include "target/way_out.h"
#include "tool/internal.h"

#include <fcntl.h>

struct perch_process *tool_process_begin(const struct process *process, struct code_source code,
                                         enum perch_age age)
{
    struct perch_process *own = NEW(struct perch_process);
    *own = (struct perch_process){
        .pid = process->pid, .command = process_command(process), .live = process, .code = code};
    vec_push(&toolbox.processes, own);
    own->number = (uint32_t)toolbox.processes.count;
    toolbox_announce(
        (struct perch_event){.kind = PERCH_EVENT_ATTACH, .process = own, .number = age});
    return own;
}

static void let_go_of(struct perch_process *process, struct mapped_module *module)
{
    sites_drop_within(process, module->module->code);
    image_frames_free(TAKE(module->frames));
    image_layout_free(&module->layout);
    map_free(&module->red_zones);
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
    map_free(&process->places_by_unit);
    map_free(&process->units_by_place);
    process->live = NULL;
    process->piece = process->data = NULL;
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

static struct way_entry *ways_out_of(const struct perch_process *process)
{
    return (struct way_entry *)(process->piece + TOOLS_WAYS_OUT);
}

static void forget_ways_out(const struct perch_process *process, struct range code)
{
    for (size_t i = 0; process->piece && process->has_ways_out && i < WAY_ENTRIES; i++)
        if (range_has(code, ways_out_of(process)[i].address))
            ways_out_of(process)[i].address = 0;
}

void tool_process_learn_way_out(struct perch_process *process, addr_t address)
{
    struct mapped_module *module = mapped_module_at(process, address);
    size_t step = 0;
    if (!process->piece)
        return;
    while (step < WAY_SEARCH && ways_out_of(process)[way_entry_index(address, step)].address)
        step++;
    struct way_entry *entry = &ways_out_of(
        process)[way_entry_index(address, step < WAY_SEARCH ? step : clock_now() % WAY_SEARCH)];
    entry->address = 0;
    atomic_thread_fence(memory_order_release);
    entry->way = module ? way_out_at(mapped_frames(module), address - module->layout.bias)
                        : (struct way_out){0};
    entry->address = address;
    process->has_ways_out = true;
}

void tool_process_review(struct perch_process *process, const struct maps *maps)
{
    for (size_t i = 0; i < process->modules.count && maps->list.count; i++) {
        struct mapped_module *module = process->modules.items[i];
        if (module->module->is_unloaded || is_still_there(module->module, maps))
            continue;
        module->module->is_unloaded = true;
        forget_ways_out(process, module->module->code);
        let_go_of(process, module);
        announce(PERCH_EVENT_MODULE_UNLOAD, module->module);
    }
    vec_each (mapping, &maps->list) {
        if (!mapping->executable || !mapping->inode || mapping->shared)
            continue;
        const struct perch_module *known = perch_module_at(process, mapping->range.start);
        if (!known)
            known = perch_module_at(process, mapping->range.end - 1);
        if (!known || known->is_unloaded || known->is_jit)
            load(process, maps, mapping);
    }
    tool_process_provide_shadows(process, 0);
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

void tool_process_furnish(struct perch_process *process, const struct slots *slots)
{
    struct runtime_config *config = process->config = slots->cache->config;
    uint8_t *piece = process->piece = cache_tools_piece(slots->cache);
    process->geometry = &slots->cache->geometry;
    process->data = slots->data + BOARD_SIZE;
    shadows_furnish(process);
    config->clock = read_clock();
    each_tool (tool) {
        config->tools[tool->index] = (struct tool_config){
            tool->shared_offset, tool->process_data_offset, tool->on_hidden_return};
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
    toolbox_beat();
    return process->live && process->code.read(process->code.context, address, out, size);
}

void *perch_data_of_process(const struct perch_process *process)
{
    const struct loaded_tool *tool = toolbox.current;
    return process->data && tool->process_data_size ? process->data + tool->process_data_offset
                                                    : NULL;
}

static struct mapped_module *latest_module_at(const struct perch_process *process, addr_t pc)
{
    for (size_t i = process->modules.count; i--;)
        if (range_has(process->modules.items[i]->module->code, pc))
            return process->modules.items[i];
    return NULL;
}

struct perch_module *perch_module_at(const struct perch_process *process, perch_addr address)
{
    const struct mapped_module *module = latest_module_at(process, address);
    if ((!module || module->module->is_unloaded) && perch_function_at(process->jit, address))
        return process->jit;
    return module ? module->module : NULL;
}

struct mapped_module *mapped_module_at(const struct perch_process *process, addr_t pc)
{
    struct mapped_module *module = latest_module_at(process, pc);
    return module && !module->module->is_unloaded ? module : NULL;
}

struct range mapped_function_at(const struct mapped_module *module, addr_t pc)
{
    const struct perch_function *named = perch_function_at(module->module, pc);
    return named ? (struct range){named->start, named->end}
                 : image_function_at(&module->layout, pc);
}

struct image_frames *mapped_frames(struct mapped_module *module)
{
    const struct image_layout *layout = &module->layout;
    if (!module->frames)
        module->frames = image_frames_read(module->file,
                                           (struct bytes){layout->build_id, layout->build_id_size});
    return module->frames;
}

/* Data follows its module's code. */
const struct perch_function *perch_variable_at(const struct perch_process *process,
                                               perch_addr address)
{
    static struct perch_function variable;
    struct perch_module *nearest = NULL;
    vec_each (mapped, &process->modules) {
        struct perch_module *module = (*mapped)->module;
        if (module->code.start <= address &&
            (!nearest || module->code.start >= nearest->code.start))
            nearest = module;
    }
    return nearest && module_variable_at(nearest, address, &variable) ? &variable : NULL;
}
