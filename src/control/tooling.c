/* Where the engine meets the toolbox: processes, threads, events and changes of probes. */
#include "control/internal.h"
#include "control/rescue.h"

#include <sched.h>

static bool read_code(void *context, addr_t address, void *out, size_t size)
{
    const struct attachment *a = context;
    return gates_read_original(a->space.gates, a->process, address, out, size);
}

void tooling_announce(const struct attachment *a, struct perch_event event)
{
    event.process = a->tooled;
    if (a->tooled)
        toolbox_announce(event);
}

void tooling_announce_window(const struct attachment *a, enum perch_event_kind kind)
{
    tooling_announce(a, (struct perch_event){kind, .number = a->recording->window.number});
}

void tooling_review(struct attachment *a)
{
    if (!a->settings->has_tools || !a->space.maps.list.count || a->phase >= PHASE_DEPARTING)
        return;
    if (!a->tooled)
        a->tooled = tool_process_begin(a->process, (struct code_source){read_code, a}, a->age);
    a->age = PERCH_UNDER_WAY;
    if (a->space.is_patching)
        a->space.are_patches_due |= gates_drop_missing(a->space.gates, a->process);
    tool_process_review(a->tooled, &a->space.maps);
    tooling_catch_up(a);
}

void tooling_catch_up(struct attachment *a)
{
    struct space *space = &a->space;
    struct translator *translator = space->base->translator;
    struct site_changes changes = {0};
    if (!a->tooled || !sites_are_behind(a->tooled))
        return;
    sites_catch_up(a->tooled, &changes);
    space->are_patches_due |= space->is_patching && (changes.places.count || changes.is_everywhere);
    if (translator && changes.is_everywhere)
        translator_forget(translator, NULL, 0);
    else if (translator && changes.places.count)
        translator_forget(translator, changes.places.items, changes.places.count);
    vec_free(&changes.places);
}

void tooling_start(struct attachment *a)
{
    struct space *space = &a->space;
    struct cache *cache = space->cache;
    if (!a->settings->has_tools)
        return;
    tooling_review(a);
    cache->config->slower_than = a->settings->slower_than;
    cache->environment.is_triggered = a->settings->trigger;
    cache->environment.is_paced = a->settings->is_paced;
    space->plan_round = toolbox_pacing()->round;
    cache->environment.hides_calls = a->settings->hides_calls;
    if (a->tooled)
        tool_process_furnish(a->tooled, space->slots);
    cache_sync_code(cache_tools_piece(cache) + TOOLS_IMAGES, toolbox_memory().images_size);
    if (!cache->geometry.may_patch)
        return;
    space->gates = gates_new(cache);
    space->is_patching = space->are_patches_due = true;
}

void tooling_end(struct attachment *a)
{
    if (a->tooled)
        tool_process_end(TAKE(a->tooled));
}

void tooling_meet_thread(struct attachment *a, struct thread *thread)
{
    if (a->tooled)
        thread->tooled =
            tool_thread_begin(a->tooled, thread->tid, thread->slot.shared, thread->slot.address);
}

void tooling_part_with_thread(struct thread *thread)
{
    if (thread->tooled)
        tool_thread_end(TAKE(thread->tooled));
    thread->bookmark_count = thread->hidden_count = 0;
}

/* The child may have ended by now, so the call's flags must tell. */
static uint64_t clone_flags(const struct attachment *a, const struct syscall *call)
{
    uint64_t flags = call->number == SYS_clone ? call->args[0] : 0;
    if (call->number == SYS_clone3)
        process_read(a->process, call->args[0], &flags, sizeof flags);
    return flags;
}

void tooling_after_clone(struct attachment *a, const struct thread *thread)
{
    pid_t child = a->tooled ? tracee_offspring(thread->tid) : 0;
    uint64_t flags = child ? clone_flags(a, &thread->call) : 0;
    if ((flags & (CLONE_VM | CLONE_THREAD | CLONE_VFORK)) == CLONE_VM)
        patching_give_up(a, "another process shares its memory");
    if (child && !(flags & CLONE_THREAD))
        tooling_announce(
            a, (struct perch_event){PERCH_EVENT_FORK, thread->tid, .number = (uint64_t)child});
    if (!child || !a->settings->may_patch || thread_find(a, child) ||
        children_attachment_of(a->recording, child))
        return;
    /* A child must be rid of the patches before perch can end. */
    a->newest_child = child;
    struct stop stop = tracee_await(a->process, child);
    if (stop.kind != STOP_DEAD)
        stop_serve(a->recording, stop);
}

bool tooling_meet_child(struct recording *r, pid_t child)
{
    AUTO(process_close) struct process process = NO_PROCESS;
    struct lineage lineage;
    struct attachment *a =
        process_lineage(child, &lineage) ? children_attachment_of(r, lineage.parent) : NULL;
    if (!succeeded(process_open(child, &process)) || !succeeded(process_open_memory(&process)))
        return false;
    if (process_shares_memory(&process))
        return a && patching_serve_parent(a, child);
    if (a && a->tooled)
        tool_process_disinherit(a->tooled, &process);
    if (r->settings->may_patch)
        rescue_heir(&process);
    return false;
}

/* Timers wait for that, within reason, so that each change that they make comes about. */
static bool is_patching_under_way(struct recording *r, uint64_t now)
{
    const uint64_t patience = 200 * MILLISECOND;
    bool is_due = false;
    each_attachment (a, r)
        is_due |= a->phase == PHASE_OPEN && a->space.are_patches_due;
    if (!is_due)
        r->patched_at = now;
    return is_due && now < r->patched_at + patience;
}

static bool has_all_probes(const struct attachment *a)
{
    const struct translator *translator = a->space.base->translator;
    return !a->tooled || !(sites_are_behind(a->tooled) || a->space.are_patches_due ||
                           (translator && translator_needs_purge(translator)));
}

uint64_t tooling_advance(struct recording *r, uint64_t now)
{
    if (!r->settings->has_tools)
        return NEVER;
    bool are_all_placed = true;
    each_attachment (a, r)
        are_all_placed &= has_all_probes(a);
    if (are_all_placed)
        toolbox_confirm_probes();
    bool is_waiting = is_patching_under_way(r, now);
    uint64_t deadline = r->started_at && !r->reason && !is_waiting ? toolbox_advance(now) : NEVER;
    pacing_advance(r);
    if (toolbox_wants_end())
        recording_end(r, "interrupted");
    return deadline;
}
