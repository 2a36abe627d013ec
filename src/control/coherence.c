/* Keeping a space true to the target's code, so that stale code never runs. */
#include "control/internal.h"
#include "target/wakeup.h"

#include <errno.h>

struct error *space_read_maps(struct attachment *a)
{
    struct error *error = maps_read(a->process, &a->space.maps);
    if (error)
        maps_free(&a->space.maps);
    sharing_review(a);
    tooling_review(a);
    return error;
}

/* The target has run unwatched, so all that the cache was made from is in doubt. A process that is
 * like another has the same files, so one of them in a window answers for their contents. */
void space_doubt(struct attachment *a)
{
    struct space *space = &a->space;
    maps_reader_reset(&space->new_maps);
    space->are_maps_current = false;
    vec_each (member, &space->base->members)
        warmup_end(&(*member)->space.warmup);
    if (!codebase_is_busy_elsewhere(a, PHASE_OPEN))
        modules_doubt_all(&space->base->modules);
}

void space_follow_dials(struct attachment *a)
{
    struct runtime_config *config = a->space.cache->config;
    const struct settings *settings = a->settings;
    bool is_by_call = settings->trigger || settings->hides_calls || settings->is_paced;
    translator_set_bursts(a->space.base->translator, settings->burst || is_by_call);
    if (!settings->burst && !is_by_call)
        return;
    config->interval[VERSION_RECORDING] = is_by_call ? ENDLESS_CHECKS : settings->burst;
    config->interval[VERSION_CHECKING] = is_by_call ? ENDLESS_CHECKS : settings->skip;
}

/* Threads that are watched may change mappings that have been read. Those of code are guarded at
 * once, so that a change to them is seen. */
static void read_some_maps(struct attachment *a)
{
    struct space *space = &a->space;
    struct maps_reader *reader = &space->new_maps;
    bool has_begun = reader->is_open;
    struct error *error = maps_reader_step(a->process, reader);
    if (space->cache)
        cache_guard_code(space->cache, &reader->maps, reader->first_new);
    if (reader->is_done) {
        maps_free(&space->maps);
        space->maps = reader->maps;
        reader->maps = (struct maps){0};
        sharing_review(a);
        tooling_review(a);
        space->are_maps_current = true;
    }
    if (error || reader->is_done)
        maps_reader_reset(reader);

    /* The file fails when the thread that it belongs to ends. */
    if (!error)
        return;
    if (!process_live_thread(a->process))
        departure_begin(a);
    else if (!has_begun && error->number != ESRCH && error->number != ENOENT)
        attachment_fail(a, TAKE(error));
    error_free(error);
}

/* Large modules take milliseconds to get to know, so that is done while no thread can be waiting.
 */
bool space_anticipate(struct attachment *a)
{
    struct space *space = &a->space;
    if (space->cache || a->threads.count)
        return false;
    if (!space->are_maps_current) {
        read_some_maps(a);
        return true;
    }
    const uint64_t large = MIB(1);
    struct module *module;
    return !sharing_is_likely(a) && modules_anticipate(&codebase_through(a)->modules, large,
                                                       &space->next_to_anticipate, &module);
}

bool space_check(struct attachment *a)
{
    enum {
        PAGES_AT_ONCE = 32
    };
    struct space *space = &a->space;
    struct codebase *base = codebase_through(a);
    if (space->are_maps_current)
        return space->cache && !space->is_estranged &&
               (translator_prepare(base->translator) ||
                !modules_verify(&base->modules, PAGES_AT_ONCE));
    if (!space->new_maps.is_open && space_has_lost_cache(a))
        space_start_over(a);
    read_some_maps(a);
    return true;
}

static void refresh(struct attachment *a)
{
    struct space *space = &a->space;
    struct error *error = space_read_maps(a);
    if (error && process_live_thread(a->process))
        attachment_fail(a, error);
    else
        error_free(error);
    cache_guard_code(space->cache, &space->maps, 0);
    space->are_maps_current |= space->new_maps.is_open;
    maps_reader_reset(&space->new_maps);
}

static void take_out_all(struct attachment *a, enum thread_state state)
{
    each_thread (thread, a)
        if (thread->state == state && thread->is_interrupted)
            thread_take_out(a, thread,
                            tracee_reach_fault(a->process, tracee_await(a->process, thread->tid)));
    wakeup_repeat_tracee_news();
}

/* Threads are taken out and stay stopped, so that none runs natively meanwhile. They come back in
 * when their stops are served. */
void space_empty_regions(struct attachment *a)
{
    each_thread (thread, a)
        if (thread->state == THREAD_CACHED)
            thread_recall(a, thread);
    take_out_all(a, THREAD_CACHED);
}

/* NULL stands for any calls at all. */
void space_after_syscall(struct attachment *a, const struct syscall *call, bool has_succeeded)
{
    struct space *space = &a->space;
    bool matters = a->phase == PHASE_OPEN || a->phase == PHASE_GATHERING;
    if (!matters || !space->cache ||
        (call && !runtime_sees_code_change(space->cache->config, call)))
        return;
    if (call && !syscall_is_mapping(call))
        call = NULL;
    if (!call || !has_succeeded || !jit_follow_toggle(a, call))
        refresh(a);
    if (space->is_estranged) {
        space_empty_regions(a);
        return;
    }
    struct codebase *base = codebase_through(a);
    vec_each (module, &base->modules.list)
        if (!call || syscall_touches(call, (*module)->mapping.range))
            module_doubt(*module);
    generated_doubt(base->translator, call);
    if (a->phase == PHASE_OPEN || codebase_is_busy_elsewhere(a, PHASE_OPEN)) {
        modules_verify(&base->modules, SIZE_MAX);
        space_purge_if_needed(a);
    }
}

static void halt(struct codebase *base)
{
    vec_each (member, &base->members) {
        space_empty_regions(*member);
        counts_collect_all(*member);
    }
}

void space_halt_if_needed(struct attachment *a)
{
    struct codebase *base = a->space.base;
    if (!generated_needs_halt(base->translator))
        return;
    halt(base);
    generated_use_halt(codebase_through(a)->translator);
}

void space_purge_if_needed(struct attachment *a)
{
    struct codebase *base = a->space.base;
    space_halt_if_needed(a);
    if (!translator_needs_purge(base->translator))
        return;
    halt(base);
    vec_each (module, &base->modules.list)
        if ((*module)->is_stale)
            namer_drop_module(a->recorder->namer, (*module)->id);
    flow_free(&base->flow);
    translator_purge(base->translator);
}

/* Also takes out the threads that are in a system call. */
void space_evacuate(struct attachment *a, bool cut_transfers)
{
    space_empty_regions(a);
    /* A system call that waits at the barrier cannot be interrupted. */
    if (a->space.base->barrier)
        generated_lower_barrier(a->space.base->translator);
    space_halt_if_needed(a);
    each_thread (thread, a)
        if (thread->state == THREAD_PARKED &&
            (cut_transfers || !syscall_may_return_short(&thread->call)))
            thread_interrupt(thread);
    take_out_all(a, THREAD_PARKED);
}
