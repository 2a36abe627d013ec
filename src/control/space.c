/* The cache, modules and translator of the target's address space: making and removing them. */
#include "control/budget.h"
#include "control/internal.h"
#include "control/preflight.h"
#include "target/wakeup.h"

#include <errno.h>

static void on_module(void *context, struct module *module)
{
    struct codebase *base = context;
    module->generation = translator_generation(base->translator);
    recorder_add_module(base->recorder,
                        &(struct subject){base->modules.process, base->subject_id, 0}, module);
    memory_recall(base, module);
}

static void on_region(void *context, struct module *module, addr_t function, const ir_list *list)
{
    struct codebase *base = context;
    if (module->is_generated) {
        module->generation = translator_generation(base->translator);
        naming_add_region(base, list);
    }
    recorder_add_region(base->recorder, module, function, list);
}

static void weave(void *context, const struct module *module, enum version version, unsigned copy,
                  const ir_list *in, ir_list *out)
{
    const struct codebase *base = context;
    weave_region(base->members.items[0]->tooled, module->mapping.range, version, copy, in, out);
}

static bool plan(void *context, const struct planning *planning, ir_list *out)
{
    const struct codebase *base = context;
    return toolbox_plan(base->members.items[0]->tooled, planning, out);
}

/* Reading the mappings can take long. The vDSO stays where it is, so old ones serve for room there.
 */
static struct error *find_room(struct attachment *a, addr_t *room)
{
    struct maps *maps = &a->space.maps;
    if (succeeded(inject_find_room(a->process, maps, room)) &&
        !strcmp(maps_find(maps, *room)->name, "[vdso]"))
        return NULL;
    TRY(maps_read(a->process, maps));
    return inject_find_room(a->process, maps, room);
}

static void serve_others(void *attachment)
{
    lookout_serve_routine(attachment);
}

static struct error *begin_injection(struct attachment *a, pid_t volunteer, addr_t room,
                                     struct injection *out)
{
    TRY(inject_begin(a->process, volunteer, room, out));
    out->meanwhile = serve_others;
    out->context = a;
    return NULL;
}

/* If it cannot, the process gets a cache of its own. */
static bool join(struct attachment *a, struct injection *injection,
                 const struct runtime_geometry *own)
{
    struct space *space = &a->space;
    /* The trace says whose code a process runs when it first names it. */
    struct codebase *base = space->subject.id ? NULL : sharing_find(a, own);
    if (!base || !succeeded(cache_join(injection, base->cache, &space->slots)))
        return false;
    codebase_free(space->base);
    space->base = base;
    space->subject.code_of = base->subject_id;
    vec_push(&base->members, a);
    modules_doubt_all(&base->modules);
    return true;
}

static struct error *create(struct attachment *a, struct injection *injection,
                            const struct runtime_geometry *geometry)
{
    struct space *space = &a->space;
    TRY(cache_create(injection, geometry, &space->slots));
    struct cache *cache = space->slots->cache;
    struct error *error = geometry->shared_size
                              ? cache_add_shared(injection, cache, toolbox_memory().shared_file)
                              : NULL;
    if (error) {
        cache->geometry.shared_size = cache->geometry.shadows_size = 0;
        error_free(cache_remove(injection, &cache->geometry));
        slots_free(TAKE(space->slots));
        cache_free(cache);
        return error;
    }
    jit_begin(a, injection);
    return NULL;
}

static struct error *try_mapping(struct attachment *a, pid_t volunteer)
{
    struct space *space = &a->space;
    const struct settings *settings = a->settings;
    struct toolbox_memory tools =
        settings->has_tools ? toolbox_memory() : (struct toolbox_memory){0};
    struct geometry_wish wish = {
        a->threads.count,  settings->cache_size,    settings->tool,          tools.images_size,
        tools.shared_size, tools.process_data_size, tools.shadow_place_size, settings->may_patch};
    struct runtime_geometry geometry;
    AUTO(inject_end) struct injection injection = {0};
    addr_t room;
    TRY(find_room(a, &room));
    TRY(geometry_plan(&space->maps, wish, a->budget, &geometry));
    TRY(begin_injection(a, volunteer, room, &injection));
    return join(a, &injection, &geometry) ? NULL : create(a, &injection, &geometry);
}

/* The process may have taken the place since its mappings were read. */
static struct error *map_cache(struct attachment *a, pid_t volunteer)
{
    enum {
        MOST_TRIES = 4
    };
    for (int tries = 1;; tries++) {
        struct error *error = try_mapping(a, volunteer);
        if (!error || error->number != EEXIST || tries == MOST_TRIES)
            return error;
        error_free(error);
        TRY(space_read_maps(a));
    }
}

static size_t count_caches(const struct recording *r)
{
    size_t count = 0;
    each_attachment (a, r)
        count += a->space.base->cache && a->space.base->members.items[0] == a;
    return count;
}

static void start_translating(struct attachment *a)
{
    enum {
        MOST_HUGE_CACHES = 4
    };
    struct codebase *base = a->space.base;
    base->cache = a->space.cache;
    base->cache->config->wait_for_room = !a->settings->window || a->settings->tool != TOOL_TRACE;
    base->cache->environment.stamps = a->settings->timestamps;
    base->subject_id = a->space.subject.id;
    base->translator =
        translator_new(base->cache, &base->modules, a->settings->tool,
                       (struct translation_observer){on_module, on_region, weave, plan, base});
    generated_configure(base->translator, a->settings->jit, base->barrier);
    if (count_caches(a->recording) <= MOST_HUGE_CACHES && !base->cache->geometry.is_frugal &&
        !a->settings->may_patch)
        translator_use_huge_pages(base->translator);
}

struct error *space_create(struct attachment *a, pid_t volunteer)
{
    struct space *space = &a->space;
    modules_expect_rseq_signature(&space->base->modules, tracee_rseq_signature(volunteer));
    TRY(preflight_program(a->process));
    space->are_maps_current &= process_memory_is_alive(a->process);
    TRY(process_open_memory(a->process));
    if (!space->are_maps_current)
        TRY(space_read_maps(a));
    a->budget.address_space = budget_address_space(a->process, 0);
    lookout_serve_routine(a);
    TRY(map_cache(a, volunteer));
    lookout_serve_routine(a);

    space->cache = space->slots->cache;
    space->counts_due_at = clock_now() + SECOND;
    space->by_slot = mem_zeroed(space->cache->geometry.slot_count, sizeof(struct thread *));
    recorder_add_subject(a->recorder, &space->subject);
    if (!space->base->cache)
        start_translating(a);
    tooling_start(a);
    space_follow_dials(a);
    TRY(wakeup_listen(space->slots->board, &space->listener));
    if (a->phase == PHASE_GATHERING && warmup_begin(a))
        a->phase = PHASE_DUE;
    else
        space_doubt(a);
    return NULL;
}

bool space_work(struct attachment *a, uint64_t now)
{
    struct space *space = &a->space;
    if (!space->cache)
        return false;
    if (space->base->members.items[0] == a)
        eviction_advance(space->base);
    if (counts_advance(a, now))
        return true;
    if (a->phase == PHASE_IDLE && a->settings->is_paced)
        return translator_work_ahead(codebase_through(a)->translator);
    if (a->phase != PHASE_OPEN || space->is_estranged)
        return false;
    return jit_work(a) || translator_work_ahead(codebase_through(a)->translator) ||
           now < space->busy_until;
}

/* An exec between windows leaves a descriptor for memory that is gone. */
bool space_has_lost_cache(struct attachment *a)
{
    error_free(process_open_memory(a->process));
    return a->space.cache && !cache_is_mapped(a->space.cache, a->process);
}

struct error *space_remove(struct attachment *a, pid_t volunteer)
{
    AUTO(inject_end) struct injection injection = {0};
    if (space_has_lost_cache(a))
        return NULL;
    addr_t room;
    TRY(find_room(a, &room));
    TRY(begin_injection(a, volunteer, room, &injection));
    if (a->space.gates)
        TRY(gates_unmap_pages(a->space.gates, &injection));
    return cache_remove(&injection, &a->space.cache->geometry);
}

static void free_retired(struct attachment *a)
{
    struct space *space = &a->retired_space;
    wakeup_dismiss(space->listener);
    warmup_end(&space->warmup);
    if (space->descriptors)
        closedir(space->descriptors);
    gates_free(space->gates);
    slots_free(space->slots);
    codebase_free(space->base);
    maps_reader_reset(&space->new_maps);
    maps_free(&space->maps);
    free(space->by_slot);
    *space = (struct space){0};
}

void space_retire(struct attachment *a)
{
    counts_collect_all(a);
    naming_finish(a);
    each_thread (thread, a) {
        tooling_part_with_thread(thread);
        thread->slot.shared = NULL;
    }
    tooling_end(a);
    free_retired(a);
    /* The barrier is no use to the others. */
    if (a->space.cache && a->space.base->members.items[0] == a)
        generated_give_up_barrier(a->space.base->translator);
    a->has_own_code |=
        a->space.is_estranged && a->space.cache && generated_exists(a->space.base->translator);
    a->retired_space = a->space;
    if (a->space.base && !codebase_leave(a->space.base, a))
        a->retired_space.base = NULL;
    a->space = (struct space){.subject = a->space.subject, .base = codebase_new(a)};
}

void space_drop(struct attachment *a)
{
    space_retire(a);
    free_retired(a);
    each_thread (thread, a)
        path_reset(&thread->path, a->recorder);
    a->space.subject = (struct subject){.process = a->process};
}

void space_free(struct attachment *a)
{
    space_drop(a);
    codebase_free(a->space.base);
}

void space_start_over(struct attachment *a)
{
    each_thread (thread, a) {
        /* Only after an exec, which has ended it. */
        if (thread_is_inside(thread))
            thread_take_out(a, thread, (struct stop){.tid = thread->tid, .kind = STOP_DEAD});
        path_break(&thread->path, TRACE_EDGE_WINDOW);
        thread->next_edge = TRACE_EDGE_WINDOW;
    }
    if (a->phase == PHASE_OPEN)
        tooling_announce_window(a, PERCH_EVENT_WINDOW_CLOSE);
    space_drop(a);
    if (a->phase == PHASE_OPEN)
        a->phase = PHASE_GATHERING;
    a->is_newborn = a->wants_volunteer = false;
}

void space_notice_exec(struct attachment *a)
{
    if (a->space.cache && !process_memory_is_alive(a->process)) {
        space_start_over(a);
        a->wants_scan = true;
    }
}

/* After the process has lowered its limit on address space, the cache may be in its way. */
bool space_is_too_large(const struct attachment *a)
{
    uint64_t size = a->space.cache ? geometry_size(&a->space.cache->geometry) : 0;
    return size && size > 2 * budget_address_space(a->process, size);
}

/* After a call of mlockall that perch did not see. */
bool space_is_locked(const struct attachment *a)
{
    struct thread_status status;
    return a->space.cache &&
           process_thread_status(a->process, process_live_thread(a->process), &status) &&
           status.locked_bytes >=
               status.mapped_bytes -
                   MIN(status.mapped_bytes, geometry_size(&a->space.cache->geometry) / 2);
}

/* Unmaps the cache, to be made anew. Returns whether the thread was used, as by volunteer_use. */
bool space_give_way(struct attachment *a, pid_t volunteer)
{
    if (!a->space.cache || a->phase >= PHASE_DEPARTING)
        return false;
    patching_withdraw(a);
    space_evacuate(a, false);
    if (a->threads_inside)
        return false;
    struct error *error = space_remove(a, volunteer);
    space_start_over(a);
    a->is_newborn = a->wants_volunteer = a->phase == PHASE_GATHERING;
    if (error)
        attachment_fail(a, error);
    return true;
}
