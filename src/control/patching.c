/* Probes that are patched into the target's code. Its threads then run natively, seized but not
 * watched, and come into the cache only through gates. If some probe can have no gate, all patches
 * go, and the threads run from the cache from then on. */
#include "control/internal.h"
#include "target/wakeup.h"

#include <errno.h>

#define TOMBSTONE UINT64_MAX

static bool may_run(const struct attachment *a, const struct thread *thread)
{
    return (thread->state == THREAD_CACHED || thread->state == THREAD_RUNNING) &&
           thread->tid != a->volunteer;
}

bool patching_must_spare(const struct attachment *a, const struct thread *thread)
{
    struct syscall call;
    return thread->is_probed && process_thread_is_blocked(a->process, thread->tid, &call) &&
           syscall_may_return_short(&call);
}

/* One that sleeps in the kernel will stop before it runs any more code. */
static void await_standing(const struct attachment *a, const struct thread *thread)
{
    struct stop stop;
    struct syscall call;
    for (uint32_t ticket = wakeup_ticket(); !tracee_peek(thread->tid, &stop);
         ticket = wakeup_ticket())
        if (wakeup_wait(ticket, clock_now() + POLL_EVERY) && ticket == wakeup_ticket() &&
            (process_thread_is_blocked(a->process, thread->tid, &call) ||
             process_thread_is_dead(a->process, thread->tid)))
            return;
}

/* No CPU may run an instruction while it is rewritten, and a stop also makes it fetch anew. The
 * stops are served later, like any others. */
static void hold_threads(struct attachment *a)
{
    struct stop stop;
    each_thread (thread, a)
        if (may_run(a, thread) && !tracee_peek(thread->tid, &stop) &&
            !patching_must_spare(a, thread))
            thread_interrupt(thread);
    each_thread (thread, a)
        if (may_run(a, thread) && thread->is_interrupted)
            await_standing(a, thread);
    wakeup_repeat_tracee_news();
}

/* The program may have pointed its thread pointer at nothing. If it was the stack that faulted,
 * that will happen again in the other kind of gate. */
void patching_excuse_fault(struct attachment *a, struct thread *thread, const struct standstill *at)
{
    struct space *space = &a->space;
    siginfo_t info;
    if (!at->point.is_on_stack || at->stop.kind != STOP_SIGNAL ||
        !tracee_get_siginfo(thread->tid, &info) || !signal_is_fault(&info) ||
        !gates_find(space->gates, at->regs.pc)->reads_self_pointer)
        return;
    thread->signal_is_ours = space->distrusts_self_pointers = true;
}

void patching_strip(struct attachment *a, struct thread *thread, struct stop stop)
{
    struct standstill at = {.process = a->process, .stop = stop};
    if (!a->space.gates || !tracee_get_regs(stop.tid, &at.regs) || !at.regs.pc)
        return;
    struct recovery_tables tables = recovery_tables_of(a->space.cache);
    if (!recovery_find(&tables, at.regs.pc, &at.point))
        return;
    struct recovery native = standstill_recover(&at, &(struct slot){.is_probed = true});
    tracee_set_regs(stop.tid, &native.regs);
    patching_excuse_fault(a, thread, &at);
}

void patching_withdraw(struct attachment *a)
{
    struct space *space = &a->space;
    struct stop stop;
    if (!space->is_patching)
        return;
    space->is_patching = space->are_patches_due = false;
    hold_threads(a);
    gates_withdraw(space->gates, a->process);
    each_thread (thread, a)
        if (thread->state == THREAD_RUNNING && tracee_peek(thread->tid, &stop))
            patching_strip(a, thread, stop);
}

static void fall_back(struct attachment *a, const char *cause, addr_t pc)
{
    const struct perch_function *function = perch_function_at(perch_module_at(a->tooled, pc), pc);
    if (!a->recorder->progress->fallbacks++)
        recorder_notice(a->recorder, "pid %d runs from the cache, since %s%s%s", a->process->pid,
                        cause, function ? " in " : "", function ? function->name : "");
    patching_withdraw(a);
    space_after_syscall(a, NULL, false);
}

void patching_give_up(struct attachment *a, const char *cause)
{
    if (a->space.is_patching)
        fall_back(a, cause, 0);
}

/* A child in its parent's memory has its parent's thread pointer, and would find its slot. */
bool patching_serve_parent(struct attachment *a, pid_t child)
{
    struct stop stop;
    if (!a->space.is_patching || a->newest_child == child)
        return false;
    hold_threads(a);
    pid_t parent = 0;
    each_thread (thread, a)
        if (may_run(a, thread) && tracee_peek(thread->tid, &stop) && stop.kind == STOP_CLONE &&
            tracee_offspring(thread->tid) == child)
            parent = thread->tid;
    if (parent)
        stop_serve(a->recording, (struct stop){.tid = parent, .kind = STOP_CLONE});
    return parent;
}

static void weave(void *context, const struct insn *insn, ir_list *out)
{
    const struct attachment *a = context;
    weave_gate(a->tooled, insn, out);
}

static bool is_in_rseq(struct attachment *a, addr_t pc)
{
    struct module *module = modules_ready_at(&codebase_through(a)->modules, pc);
    return module && rseq_section_at(&module->rseq, pc);
}

/* It could run while code is rewritten, or fork a child that keeps the patches. */
static bool has_free_thread(const struct attachment *a)
{
    each_thread (thread, a)
        if (thread->state == THREAD_FREE && thread->gap.reason)
            return true;
    return false;
}

/* Returns whether there is a plan. If not, it has fallen back. */
static bool plan(struct attachment *a)
{
    live_site_list sites = {0};
    gate_wishes wishes = {0};
    const char *obstacle = sites_list(a->tooled, &sites);
    if (!obstacle && sites.count > MOST_PATCHES)
        obstacle = "its probes are at more than a few places";
    if (!obstacle && has_free_thread(a))
        obstacle = "a thread could not be stopped";
    addr_t unfit = 0;
    for (size_t i = 0; i < sites.count && !obstacle; i++) {
        const struct live_site *site = &sites.items[i];
        vec_push(&wishes, (struct gate_wish){site->pc, site->signature, site->next_way_in});
        if (!site->is_certain || (site->is_anywhere && is_in_rseq(a, site->pc)))
            unfit = site->pc;
    }
    if (!obstacle && !unfit)
        unfit = gates_plan(a->space.gates,
                           &(struct gate_source){a->process, &a->space.maps, weave, a}, &wishes);
    vec_free(&sites);
    vec_free(&wishes);
    if (obstacle)
        fall_back(a, obstacle, 0);
    else if (unfit)
        fall_back(a, "no jump fits at a probe", unfit);
    return a->space.is_patching;
}

static struct error *map_pages(struct attachment *a, pid_t volunteer)
{
    AUTO(inject_end) struct injection injection = {0};
    addr_t room;
    TRY(inject_find_room(a->process, &a->space.maps, &room));
    TRY(inject_begin(a->process, volunteer, room, &injection));
    return gates_map_pages(a->space.gates, &injection);
}

/* Another thread may do, or another place. */
static bool is_worth_retrying(struct attachment *a, const struct error *error)
{
    enum {
        MOST_TRIES = 64
    };
    return (error->number == ERANGE || error->number == ESRCH || error->number == EEXIST) &&
           ++a->volunteers_declined < MOST_TRIES;
}

/* Returns whether the thread was used for system calls. */
static bool update(struct attachment *a, struct thread *thread)
{
    struct space *space = &a->space;
    if (!succeeded(space_read_maps(a)) || !plan(a))
        return false;
    bool needs_pages = gates_need_pages(space->gates);
    AUTO(error_drop) struct error *error = needs_pages ? map_pages(a, thread->tid) : NULL;
    if (error) {
        gates_give_up_plan(space->gates);
        if (!is_worth_retrying(a, error))
            fall_back(a, error->message, 0);
        return error->number != ERANGE;
    }
    hold_threads(a);
    addr_t unfit = gates_apply(space->gates, a->process);
    if (unfit)
        fall_back(a, "something else has changed its code", unfit);
    space->are_patches_due = false;
    a->volunteers_declined = 0;
    a->recorder->progress->patchings++;
    return needs_pages;
}

static void read_thread_pointer(struct attachment *a, struct thread *thread)
{
    struct space *space = &a->space;
    addr_t pointer = arch->thread_pointer(thread->tid);
    addr_t word = 0;
    if (!thread->has_thread_pointer || pointer != thread->thread_pointer)
        thread->lacks_self_pointer =
            !process_read(a->process, pointer, &word, sizeof word) || word != pointer;
    thread->thread_pointer = pointer;
    thread->has_thread_pointer = true;

    bool all_have_one = arch->likes_self_pointers && !space->distrusts_self_pointers;
    each_thread (other, a)
        all_have_one &= !other->lacks_self_pointer;
    space->are_patches_due |= space->cache->environment.has_self_pointers != all_have_one;
    space->cache->environment.has_self_pointers = all_have_one;
}

bool patching_attend(struct attachment *a, struct thread *thread)
{
    struct space *space = &a->space;
    if (!a->tooled || a->phase != PHASE_OPEN)
        return false;
    if (thread->has_news) {
        toolbox_follow_switches();
        if (space->is_patching)
            error_free(space_read_maps(a));
    }
    thread->has_news = false;
    if (space->is_patching)
        read_thread_pointer(a, thread);
    tooling_catch_up(a);
    return space->are_patches_due && !a->volunteer && update(a, thread);
}

uint64_t patching_advance(struct attachment *a, uint64_t now)
{
    struct space *space = &a->space;
    if (!a->tooled)
        return NEVER;
    tooling_catch_up(a);
    if (!space->is_patching)
        space_purge_if_needed(a);
    if (!space->are_patches_due)
        return NEVER;
    if (now >= a->next_look || space->patches_asked_for != a->recorder->progress->patchings) {
        a->next_look = now + 4 * POLL_EVERY;
        space->patches_asked_for = a->recorder->progress->patchings;
        volunteer_find(a, false);
    }
    return a->next_look;
}

/* False if another thread has the same thread pointer. */
static bool list_thread(const struct attachment *a, struct thread *thread)
{
    addr_t pointer = thread->thread_pointer;
    struct thread_entry *entry =
        (struct thread_entry *)(cache_tools_piece(a->space.cache) + TOOLS_THREADS) +
        thread_entry_home(pointer);
    each_thread (other, a)
        if (other != thread && other->has_thread_pointer && other->thread_pointer == pointer)
            return false;
    while (entry->slot && entry->thread_pointer != TOMBSTONE)
        entry++;
    /* Others may be searching. An empty entry's key is 0, which may be a thread's. */
    entry->thread_pointer = pointer;
    entry->slot = thread->slot.address;
    thread->entry = entry;
    return true;
}

/* Statements find each register either in its place or in the slot, so it is in both. */
static void resume_in_gate(const struct thread *thread, const struct bookmark *mark,
                           struct regs regs)
{
    const struct gate_code *code = &mark->gate->code;
    memcpy(thread->slot.shared->regs, regs.gpr, sizeof regs.gpr);
    regs.gpr[arch->gate_base] = thread->slot.address;
    regs.pc = code->leaving;
    for (size_t i = code->statements.count;
         i-- && code->statements.items[i].number >= mark->at.done;)
        regs.pc = code->statements.items[i].code.start;
    regs.syscall = NO_SYSCALL;
    tracee_set_regs(thread->tid, &regs);
}

bool patching_enter(struct attachment *a, struct thread *thread, const struct regs *native)
{
    struct slot_handle *slot = &thread->slot;
    struct bookmark mark;
    slot_prepare(a->space.cache, slot, thread->tid);
    slot->shared->cursor = slot->address + SLOT_RING;
    slot->shared->is_probed = true;
    if (!list_thread(a, thread)) {
        fall_back(a, "its threads have the same thread pointer", 0);
        return false;
    }
    if (bookmark_take(thread, native, &mark) && mark.gate)
        resume_in_gate(thread, &mark, *native);
    thread->is_probed = true;
    a->threads_inside++;
    return true;
}

void patching_leave(struct thread *thread)
{
    if (thread->entry)
        TAKE(thread->entry)->thread_pointer = TOMBSTONE;
    thread->policy_is_checked &= !thread->is_probed;
    thread->is_probed = false;
}

/* Nothing tells of a seccomp filter that a probed thread installs. A stop has it read. */
static bool has_new_policy(struct attachment *a)
{
    struct thread_status status;
    uint64_t before = a->space.filters_seen;
    if (process_thread_status(a->process, a->process->pid, &status))
        a->space.filters_seen = status.seccomp_mode + status.seccomp_filters;
    return a->space.filters_seen != before;
}

void patching_do_chores(struct attachment *a)
{
    if (a->space.gates && (!a->space.is_patching || has_new_policy(a)))
        each_thread (thread, a)
            if (thread->is_probed)
                thread_recall(a, thread);
}

/* With the patches gone, one that sleeps in a call of its own need never be stopped. But a signal
 * can cut a transfer short while its thread is seized, so that gets some time to end. */
void patching_release_sleepers(struct attachment *a)
{
    const uint64_t patience = 200 * MILLISECOND;
    bool is_patient = a->phase < PHASE_DEPARTING || clock_now() - a->departing_since < patience;
    struct syscall call;
    each_thread (thread, a) {
        if (!thread->is_probed || thread->is_interrupted ||
            !process_thread_is_blocked(a->process, thread->tid, &call) ||
            (is_patient && syscall_may_return_short(&call)) ||
            thread->slot.shared->handling != HANDLING_NONE || thread->slot.shared->request ||
            tracee_peek(thread->tid, &(struct stop){0}))
            continue;
        patching_leave(thread);
        thread->slot.shared->tid = 0;
        thread->state = THREAD_SEIZED;
        a->threads_inside--;
    }
}

/* A signal handler returns by a system call. A program sets its first thread pointer with none, but
 * makes one soon after. */
bool patching_must_watch(struct thread *thread)
{
    enum {
        MOST_CALLS_IN_HANDLER = 256
    };
    if (thread->is_probed && ++thread->bookmark_age > MOST_CALLS_IN_HANDLER)
        thread->bookmark_count = 0;
    return thread->is_probed && (thread->bookmark_count || !thread->thread_pointer);
}
