/* Keeping a space true to the target's code, so that stale code never runs. */
#include "control/internal.h"
#include "target/wakeup.h"

#include <errno.h>

/* The target has run unwatched, so all that the cache was made from is in doubt. */
void space_doubt(struct attachment *a)
{
    struct space *space = &a->space;
    maps_reader_reset(&space->new_maps);
    space->are_maps_current = false;
    vec_each (module, &space->modules.list)
        module_doubt(*module);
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
        modules_update(&space->modules, &reader->maps);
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
    if (space->are_maps_current)
        return modules_anticipate(&space->modules, &space->next_to_anticipate);
    read_some_maps(a);
    return true;
}

bool space_check(struct attachment *a)
{
    enum {
        PAGES_AT_ONCE = 32
    };
    struct space *space = &a->space;
    if (space->are_maps_current)
        return space->cache && (translator_prepare(space->translator) ||
                                !modules_verify(&space->modules, PAGES_AT_ONCE));
    if (!space->new_maps.is_open && space_has_lost_cache(a))
        space_start_over(a);
    read_some_maps(a);
    return true;
}

static void refresh(struct attachment *a)
{
    struct space *space = &a->space;
    struct error *error = modules_refresh(&space->modules);
    if (error && process_live_thread(a->process))
        attachment_fail(a, error);
    else
        error_free(error);
    cache_guard_code(space->cache, &space->modules.maps, 0);
    space->are_maps_current |= space->new_maps.is_open;
    maps_reader_reset(&space->new_maps);
}

/* NULL stands for any calls at all. */
void space_after_syscall(struct attachment *a, const struct syscall *call)
{
    struct space *space = &a->space;
    bool matters = a->phase == PHASE_OPEN || a->phase == PHASE_GATHERING;
    if (!matters || !space->cache ||
        (call && !runtime_sees_code_change(space->cache->config, call)))
        return;
    refresh(a);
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
            thread_take_out(a, thread,
                            tracee_reach_fault(a->process, tracee_await(a->process, thread->tid)));
    wakeup_repeat_tracee_news();
}

/* Threads are taken out and stay stopped, so that none runs natively meanwhile. They come back in
 * when their stops are served. */
static void empty_regions(struct attachment *a)
{
    each_thread (thread, a)
        if (thread->state == THREAD_CACHED)
            thread_recall(a, thread);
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

/* Also takes out the threads that are in a system call. */
void space_evacuate(struct attachment *a, bool cut_transfers)
{
    empty_regions(a);
    each_thread (thread, a)
        if (thread->state == THREAD_PARKED &&
            (cut_transfers || !syscall_may_return_short(&thread->call)))
            thread_interrupt(thread);
    take_out_all(a, THREAD_PARKED);
}
