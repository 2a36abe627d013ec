/* The cache, modules and translator of the target's address space, and keeping them true. */
#include "control/internal.h"
#include "control/preflight.h"
#include "target/wakeup.h"

static void on_module(void *context, struct module *module)
{
    struct attachment *a = context;
    recorder_add_module(a->recorder, a->process, module);
}

static void on_region(void *context, struct module *module, addr_t function, const ir_list *list)
{
    struct attachment *a = context;
    recorder_add_region(a->recorder, module, translator_generation(a->space.translator), function,
                        list);
}

static struct error *begin_injection(struct attachment *a, pid_t volunteer, struct injection *out)
{
    addr_t room;
    TRY(inject_find_room(a->process, &a->space.modules.maps, &room));
    return inject_begin(a->process, volunteer, room, out);
}

static struct error *map_cache(struct attachment *a, pid_t volunteer)
{
    struct space *space = &a->space;
    struct runtime_geometry geometry;
    AUTO(inject_end) struct injection injection = {0};
    TRY(geometry_plan(&space->modules.maps, a->threads.count,
                      preflight_address_budget(a->process, 0), &geometry));
    TRY(begin_injection(a, volunteer, &injection));
    return cache_create(&injection, &geometry, &space->cache);
}

struct error *space_create(struct attachment *a, pid_t volunteer)
{
    struct space *space = &a->space;
    space->modules.process = a->process;
    space->modules.rseq_signature = tracee_rseq_signature(volunteer);
    TRY(preflight_program(a->process));
    TRY(process_open_memory(a->process));
    TRY(modules_refresh(&space->modules));
    TRY(map_cache(a, volunteer));

    struct runtime_config *config = space->cache->config;
    config->wait_for_room = !a->settings->window;
    config->interval[VERSION_RECORDING] = a->settings->burst;
    config->interval[VERSION_CHECKING] = a->settings->skip;
    cache_guard_code(space->cache, &space->modules.maps);
    space->translator = translator_new(space->cache, &space->modules, a->settings->burst,
                                       (struct translation_observer){on_module, on_region, a});
    space->by_slot = mem_zeroed(space->cache->geometry.slot_count, sizeof(struct thread *));
    recorder_add_process(a->recorder, a->process);
    wakeup_listen_to(space->cache->board);
    wakeup_repeat_tracee_news();
    return NULL;
}

struct error *space_remove(struct attachment *a, pid_t volunteer)
{
    AUTO(inject_end) struct injection injection = {0};
    TRY(maps_read(a->process, &a->space.modules.maps));
    if (!cache_is_mapped(a->space.cache, &a->space.modules.maps))
        return NULL;
    TRY(begin_injection(a, volunteer, &injection));
    return cache_remove(&injection, &a->space.cache->geometry);
}

void space_drop(struct attachment *a)
{
    struct space *space = &a->space;
    each_thread (thread, a) {
        thread->slot.shared = NULL;
        thread->path = (struct path){.recorder = a->recorder};
    }
    wakeup_listen_to(NULL);
    wakeup_repeat_tracee_news();
    vec_each (module, &space->modules.list)
        namer_drop_module(a->recorder->namer, (*module)->id);
    translator_free(space->translator);
    modules_free(&space->modules);
    cache_free(space->cache);
    free(space->by_slot);
    *space = (struct space){0};
}

void space_refresh(struct attachment *a)
{
    struct space *space = &a->space;
    struct error *error = modules_refresh(&space->modules);
    if (error && process_live_thread(a->process))
        attachment_fail(a, error);
    else
        error_free(error);
    cache_guard_code(space->cache, &space->modules.maps);
}

/* NULL stands for any calls at all. */
void space_after_syscall(struct attachment *a, const struct syscall *call)
{
    struct space *space = &a->space;
    bool matters = a->phase == PHASE_OPEN || a->phase == PHASE_GATHERING;
    if (!matters || !space->cache ||
        (call && !runtime_sees_code_change(space->cache->config, call)))
        return;
    space_refresh(a);
    vec_each (module, &space->modules.list)
        if (!call || syscall_touches(call, (*module)->mapping.range))
            module_doubt(*module);
    if (a->phase == PHASE_OPEN) {
        modules_verify(&space->modules, SIZE_MAX);
        space_purge_if_needed(a);
    }
}

static void take_out_all(struct attachment *a, enum thread_state state)
{
    each_thread (thread, a)
        if (thread->state == state && thread->is_interrupted)
            thread_take_out(a, thread, tracee_await(a->process, thread->tid));
    wakeup_repeat_tracee_news();
}

/* Threads are taken out and stay stopped, so that none runs natively meanwhile. They come back in
 * when their stops are served. */
static void empty_regions(struct attachment *a)
{
    each_thread (thread, a)
        if (thread->state == THREAD_CACHED)
            thread_recall(thread);
    take_out_all(a, THREAD_CACHED);
}

void space_purge_if_needed(struct attachment *a)
{
    if (!translator_needs_purge(a->space.translator))
        return;
    empty_regions(a);
    vec_each (module, &a->space.modules.list)
        if ((*module)->is_stale)
            namer_drop_module(a->recorder->namer, (*module)->id);
    translator_purge(a->space.translator);
}

/* Also takes out the threads that are in a system call, short of a transfer. */
void space_evacuate(struct attachment *a)
{
    empty_regions(a);
    each_thread (thread, a)
        if (thread->state == THREAD_PARKED && !syscall_may_return_short(&thread->call))
            thread_interrupt(thread);
    take_out_all(a, THREAD_PARKED);
}

/* After the process has lowered its limit on address space, the cache may be in its way. Then it is
 * unmapped, and made anew to fit. Returns whether the thread was used, as by volunteer_use. */
bool space_give_way(struct attachment *a, pid_t volunteer)
{
    if (!a->space.cache || a->phase == PHASE_DEPARTING)
        return false;
    uint64_t size = geometry_size(&a->space.cache->geometry);
    if (size <= 2 * preflight_address_budget(a->process, size))
        return false;
    space_evacuate(a);
    if (a->threads_inside)
        return false;
    each_thread (thread, a) {
        path_break(&thread->path, TRACE_EDGE_WINDOW);
        thread->next_edge = TRACE_EDGE_WINDOW;
    }
    struct error *error = space_remove(a, volunteer);
    space_drop(a);
    if (a->phase == PHASE_OPEN)
        a->phase = PHASE_GATHERING;
    a->wants_volunteer = a->phase == PHASE_GATHERING;
    if (error)
        attachment_fail(a, error);
    return true;
}
