/* The descendants of the processes that were named. Those born in a window are seized from birth,
 * and the rest are found in /proc. One that cannot be recorded is left alone, with a notice. */
#include "control/internal.h"
#include "control/preflight.h"
#include "control/rescue.h"

#include <unistd.h>

struct attachment *children_attachment_of(const struct recording *r, pid_t pid)
{
    each_attachment (a, r)
        if (a->process->pid == pid && process_has_thread(a->process, pid))
            return a;
    return NULL;
}

static struct error *check_room(const struct recording *r, pid_t pid)
{
    if (r->attachments.count < MAX_PROCESSES)
        return NULL;
    return fail("pid %d would be one process more than the %d that perch can follow", pid,
                MAX_PROCESSES);
}

static void pass_over(struct recording *r, struct process *process, struct error *error)
{
    if (process_live_thread(process))
        recorder_notice(r->recorder, "%s; it is not recorded", error->message);
    error_free(error);
    process_close(process);
}

/* What else may stand in the way shows when its cache is made. */
static struct error *examine(const struct recording *r, struct process *process)
{
    AUTO(maps_free) struct maps maps = {0};
    enum leftovers leftovers;
    TRY(check_room(r, process->pid));
    TRY(preflight(process));
    TRY(maps_read(process, &maps));
    return rescue_is_needed(process, &maps) ? rescue(process, &leftovers) : NULL;
}

static void admit(struct recording *r, pid_t pid)
{
    struct process process;
    struct thread_status status;
    if (children_attachment_of(r, pid) || !succeeded(process_open(pid, &process)))
        return;
    /* Its first stop is still to be served. */
    if (process_thread_status(&process, pid, &status) && status.tracer == gettid()) {
        process_close(&process);
        return;
    }
    struct error *error = examine(r, &process);
    if (error) {
        pass_over(r, &process, error);
        return;
    }
    struct attachment *a = attachment_new(r, process);
    a->closes_at = r->closes_at;
    a->phase = r->closes_at || !r->started_at ? PHASE_DUE : PHASE_IDLE;
}

void children_find(struct recording *r)
{
    tid_list found = {0};
    r->wants_children = false;
    if (r->settings->children && !r->reason)
        family_find_new(&r->family, &found);
    vec_each (pid, &found) {
        admit(r, *pid);
        r->recorder->progress->heartbeat++;
        lookout_serve(r);
    }
    vec_free(&found);
}

/* A process may have forked just before it was seized, or left an orphan as it ended. */
bool children_find_if_due(struct recording *r)
{
    if (r->attachments.count && (!r->wants_children || r->is_turn_taken))
        return false;
    size_t before = r->attachments.count;
    children_find(r);
    return r->attachments.count != before;
}

struct attachment *children_adopt(struct recording *r, pid_t pid)
{
    if (!r->settings->children || r->reason)
        return NULL;
    struct process process;
    struct error *error = process_open(pid, &process);
    family_add(&r->family, pid);
    if (!error)
        error = check_room(r, pid);
    if (error) {
        pass_over(r, &process, error);
        return NULL;
    }

    struct attachment *a = attachment_new(r, process);
    a->has_own_memory = !process_shares_memory(a->process);
    if (clock_now() >= r->closes_at) {
        a->phase = r->started_at ? PHASE_IDLE : PHASE_DUE;
        return a;
    }
    a->closes_at = r->closes_at;
    if (a->has_own_memory) {
        a->phase = PHASE_GATHERING;
        a->age = PERCH_FRESH_FROM_FORK;
        a->is_newborn = a->wants_volunteer = true;
    } else {
        gather_at_exec(a);
    }
    return a;
}
