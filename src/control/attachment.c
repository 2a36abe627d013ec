/* An attachment: from first contact with one process until nothing of perch is left in it. */
#include "control/budget.h"
#include "control/internal.h"

struct attachment *attachment_new(struct recording *r, struct process process)
{
    struct attachment *a = NEW(struct attachment);
    *a = (struct attachment){
        .recording = r,
        .process = NEW(struct process),
        .settings = r->settings,
        .recorder = r->recorder,
        .budget = budget_of(&process),
        .phase = PHASE_IDLE,
        .next_retry = NEVER,
    };
    *a->process = process;
    space_drop(a);
    while (r->roster->pids[a->place_in_roster])
        a->place_in_roster++;
    r->roster->pids[a->place_in_roster] = process.pid;
    vec_push(&r->attachments, a);
    meter_read(a);
    return a;
}

void attachment_free(struct attachment *a)
{
    each_thread (thread, a)
        thread_note_name(a, thread);
    meter_forget(a);
    space_free(a);
    a->recording->roster->pids[a->place_in_roster] = 0;
    each_thread (thread, a)
        free(thread);
    map_free(&a->threads);
    vec_free(&a->unvisited);
    vec_free(&a->to_collect);
    process_close(a->process);
    free(a->process);
    free(a);
}

/* One that is done must still serve the threads that it could not let go. */
bool attachment_is_over(const struct attachment *a)
{
    return a->phase == PHASE_DONE && !threads_seized(a);
}

/* A child that cannot be recorded is only left alone. One that cannot be left is an error. */
void attachment_fail(struct attachment *a, struct error *error)
{
    struct recording *r = a->recording;
    bool is_foretold = a->gains_privileges && !process_memory_is_alive(a->process);
    bool matters = process_live_thread(a->process) && !is_foretold;
    if (matters && !a->is_named && a->phase < PHASE_DEPARTING)
        recorder_notice(a->recorder, "%s; it is not recorded", error->message);
    else if (matters && !r->error)
        r->error = TAKE(error);
    error_free(error);
    if (matters && a->is_named)
        recording_end(r, "error");
    departure_begin(a);
}

/* An upper bound: the thread cannot have been waiting when the controller last found none was. */
void attachment_note_pause(struct attachment *a, struct thread *thread)
{
    struct recording *r = a->recording;
    uint64_t now = clock_now();
    uint64_t since = thread->wants_room_since;
    uint64_t pause = now - (since ? since : MAX(r->quiet_at, thread->resumed_at));
    thread->wants_room_since = 0;
    thread->resumed_at = now;
    r->window.max_pause = MAX(r->window.max_pause, pause);
    histogram_add(&r->recorder->pauses, pause);
}

/* The end of a process whose threads are not seized can only be polled for. To know when the
 * recording is over, it is enough to ask one such process. */
static bool may_have_exited(const struct attachment *a)
{
    if (a->phase == PHASE_GATHERING || a->phase == PHASE_BEFORE_EXEC)
        return true;
    return a == a->recording->attachments.items[0] || (a->phase == PHASE_OPEN && !a->threads.count);
}

bool attachment_check_memory(struct attachment *a)
{
    if (!a->space.cache || a->phase >= PHASE_DEPARTING ||
        !budget_is_exhausted(a->process, a->budget.memory))
        return true;
    attachment_fail(
        a, advise(fail("pid %d has come near the memory limit of its cgroup, so perch has left it",
                       a->process->pid),
                  "raise that limit"));
    return false;
}

static void do_chores(struct attachment *a, uint64_t now)
{
    bool is_ending = a->phase == PHASE_OPEN && !a->threads.count;
    a->next_chores = now + (is_ending ? POLL_EVERY : CHORES_EVERY);
    /* Threads wait for what is in their rings when the window closes, so those are read just
     * before. */
    if (a->phase == PHASE_OPEN && now + POLL_EVERY / 2 < a->closes_at)
        a->next_chores = MIN(a->next_chores, a->closes_at - POLL_EVERY / 2);
    calls_serve_all(a);
    handling_watch(a, now);
    patching_do_chores(a);
    jit_do_chores(a, now);
    /* Its clock goes with it. */
    if (is_ending)
        meter_read(a);
    if (may_have_exited(a) && !process_live_thread(a->process))
        departure_begin(a);
}

static uint64_t advance_open(struct attachment *a, uint64_t now)
{
    if (a->settings->window && !trace_writer_has_room(a->recorder->writer)) {
        window_close(a);
        return now;
    }
    if (gather_threads(a))
        return now;
    if (now >= a->next_retry)
        gather_retry(a);
    return MIN(a->next_retry, patching_advance(a, now));
}

static uint64_t advance_phase(struct attachment *a, uint64_t now)
{
    switch (a->phase) {
    case PHASE_DUE:
    case PHASE_GATHERING:
        return gather_advance(a, now);
    case PHASE_OPEN:
        return advance_open(a, now);
    case PHASE_DEPARTING:
        return departure_advance(a);
    default:
        return NEVER;
    }
}

uint64_t attachment_advance(struct attachment *a, uint64_t now)
{
    jit_serve_writers(a);
    if (now >= a->next_chores)
        do_chores(a, now);
    else if (a->has_backlog && trace_writer_has_room(a->recorder->writer))
        calls_serve_all(a);
    if (a->closes_at && now >= a->closes_at)
        window_close(a);

    uint64_t deadline = advance_phase(a, now);
    if (calls_collect(a) || space_work(a, now))
        return now;
    if (a->closes_at)
        deadline = MIN(deadline, a->closes_at);
    if (a->has_backlog)
        return MIN(deadline, now + POLL_EVERY / 4);
    /* Other chores can wait for those of the recording. */
    return a->threads.count ? deadline : MIN(deadline, a->next_chores);
}
