/* Reading the counters of --edges into the trace. That costs milliseconds for each thread, so it is
 * done when their meaning is about to be lost, and otherwise ever more rarely. */
#include "control/internal.h"

#define LONGEST_INTERVAL (60 * SECOND)

static bool has_counts(const struct thread *thread)
{
    return thread->slot.shared && thread->path.tally.is_used;
}

void counts_collect(struct attachment *a, struct thread *thread)
{
    struct codebase *base = a->space.base;
    struct path *path = &thread->path;
    thread->owes_counts = false;
    if (!has_counts(thread))
        return;
    if (base->flow_revision != base->modules.revision)
        flow_free(&base->flow);
    base->flow_revision = base->modules.revision;
    tally_add_starts(&path->tally, path->next.start, -(int64_t)path->is_open);
    tally_read_pairs(&path->tally, &thread->slot);
    count_list edges =
        flow_solve(&base->flow, &base->modules, &path->tally, translator_counters(base->translator),
                   slot_counters(&thread->slot));
    trace_write_counts(a->recorder->writer,
                       &(struct trace_counts){path->next.thread, path->next.generation, clock_now(),
                                              edges.items, edges.count});
    vec_each (edge, &edges)
        a->recorder->counted += edge->count;
    vec_free(&edges);
    slot_clear_counts(&thread->slot);
    tally_free(&path->tally);
    if (path->is_open)
        tally_add_starts(&path->tally, path->next.start, 1);
    path->tally.is_used = false; /* until the thread runs again */
}

void counts_collect_all(struct attachment *a)
{
    each_thread (thread, a)
        counts_collect(a, thread);
}

static void call_in(struct attachment *a, uint64_t now)
{
    uint64_t elapsed = now - a->recording->began_at;
    a->space.counts_due_at = now + MIN(MAX(elapsed, SECOND), LONGEST_INTERVAL);
    each_thread (thread, a)
        thread->owes_counts = true;
    a->space.awaits_counts = true;
}

/* Without windows a thread must be stopped for it, and pays when it is taken out. */
bool counts_advance(struct attachment *a, uint64_t now)
{
    bool is_departing = a->phase == PHASE_DEPARTING;
    if (a->settings->tool != TOOL_EDGES || !a->space.cache ||
        (a->settings->window && a->phase != PHASE_IDLE && !is_departing))
        return false;
    if (now >= a->space.counts_due_at)
        call_in(a, now);
    if (!a->space.awaits_counts && !is_departing)
        return false;
    struct thread *next = NULL;
    each_thread (thread, a) {
        bool is_running = thread->state == THREAD_CACHED;
        if ((thread->owes_counts || is_departing) && has_counts(thread) &&
            !(is_running && thread->is_interrupted))
            next = thread;
    }
    a->space.awaits_counts = next;
    if (next && next->state == THREAD_CACHED)
        thread_recall(a, next);
    else if (next)
        counts_collect(a, next);
    return next;
}

bool counts_are_collected(const struct attachment *a)
{
    each_thread (thread, a)
        if (has_counts(thread))
            return false;
    return true;
}
