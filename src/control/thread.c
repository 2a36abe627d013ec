/* Moving one thread into the cache and out of it. */
#include "control/internal.h"
#include "control/preflight.h"
#include "control/standstill.h"
#include "control/unwind.h"

#include <errno.h>
#include <unistd.h>

#define FIRST_RETRY_DELAY (100 * MICROSECOND)
#define LONGEST_RETRY_DELAY (4 * MILLISECOND)

struct thread *thread_find(struct attachment *a, pid_t tid)
{
    return map_get_pointer(&a->threads, (uint64_t)tid);
}

struct thread *thread_make(struct attachment *a, pid_t tid)
{
    struct thread *thread = thread_find(a, tid);
    if (thread)
        return thread;
    thread = NEW(struct thread);
    thread->tid = tid;
    path_reset(&thread->path, a->recorder);
    thread->next_edge = TRACE_EDGE_WINDOW;
    thread->seen_in_scan = a->scan;
    map_set_pointer(&a->threads, (uint64_t)tid, thread);
    return thread;
}

static void release(struct attachment *a, struct thread *thread)
{
    if (thread_is_inside(thread))
        thread_take_out(a, thread, (struct stop){.tid = thread->tid, .kind = STOP_DEAD});
    thread_end_gap(a, thread);
    path_break(&thread->path, TRACE_EDGE_THREAD);
    counts_collect(a, thread);
    tooling_part_with_thread(thread);
    path_reset(&thread->path, NULL);
    if (thread->slot.shared) {
        a->space.by_slot[thread->slot.index] = NULL;
        slot_release(a->space.slots, &thread->slot);
    }
    free(thread);
}

void thread_remove(struct attachment *a, struct thread *thread)
{
    map_remove(&a->threads, (uint64_t)thread->tid);
    release(a, thread);
}

void threads_remove_all(struct attachment *a)
{
    each_thread (thread, a)
        release(a, thread);
    map_free(&a->threads);
}

size_t threads_seized(const struct attachment *a)
{
    size_t count = 0;
    each_thread (thread, a)
        count += thread->state != THREAD_FREE;
    return count;
}

bool thread_seize(struct attachment *a, struct thread *thread)
{
    enum {
        MOST_REFUSALS = 3
    };
    struct thread_status status;
    if (thread->spared_until > clock_now())
        return false;
    int problem = tracee_seize(thread->tid, a->settings->children || a->settings->has_tools);
    bool is_alive = problem && problem != ESRCH &&
                    process_thread_status(a->process, thread->tid, &status) &&
                    !process_thread_is_dead(a->process, thread->tid);
    bool is_ours = is_alive && status.tracer == gettid();
    if (!problem || (problem == EAGAIN && is_ours)) {
        thread->state = THREAD_SEIZED;
        thread->policy_is_checked = false;
        thread->refusals = 0;
        return true;
    }
    /* One that is ours already is new, and its first stop is still to come. A refusal for no
     * visible reason may be an exec that was passing the id to another thread. */
    if (!is_alive || is_ours)
        return false;
    if (problem == EAGAIN || (!status.tracer && ++thread->refusals < MOST_REFUSALS))
        a->wants_scan = true;
    else if (a->phase == PHASE_DEPARTING && a->space.cache && !a->threads_inside)
        volunteer_give_up(a, preflight_explain_refusal(a->process, thread->tid, problem));
    else
        attachment_fail(a, preflight_explain_refusal(a->process, thread->tid, problem));
    return false;
}

void thread_interrupt(struct thread *thread)
{
    if (thread->is_interrupted)
        return;
    tracee_interrupt(thread->tid);
    thread->is_interrupted = true;
    thread->is_disturbed = true;
}

static void park(struct attachment *a, struct thread *thread)
{
    thread->state = THREAD_PARKED;
    a->threads_parked++;
}

/* A stop could show in the result of a system call, so a thread that is in one stays there. It
 * runs no more of the program before it asks to be taken out. */
void thread_recall(struct attachment *a, struct thread *thread)
{
    const struct slot *slot = thread->slot.shared;
    if (patching_must_spare(a, thread))
        return;
    if (!slot_recall(&thread->slot, &thread->call)) {
        thread_interrupt(thread);
        return;
    }
    addr_t pc = slot->syscall_pc + arch->syscall_size;
    path_collect_all(&thread->path, &thread->slot,
                     (struct path_end){.cursor = slot->cursor, .pc = pc});
    park(a, thread);
}

void thread_introduce(struct attachment *a, struct thread *thread)
{
    if (!thread->path.next.thread)
        recorder_name_thread(a->recorder, &a->space.subject, thread->tid,
                             &thread->path.next.thread);
}

/* A thread often names itself after it has started. */
void thread_note_name(struct attachment *a, struct thread *thread)
{
    if (thread->path.next.thread)
        recorder_name_thread(a->recorder, &a->space.subject, thread->tid,
                             &thread->path.next.thread);
}

static void retry_later(struct attachment *a, struct thread *thread)
{
    thread->retry_delay = MIN(MAX(2 * thread->retry_delay, FIRST_RETRY_DELAY), LONGEST_RETRY_DELAY);
    thread->retry_at = clock_now() + thread->retry_delay;
    a->next_retry = MIN(a->next_retry, thread->retry_at);
}

void thread_begin_gap(struct attachment *a, struct thread *thread, const char *reason, addr_t pc)
{
    if (!thread->gap.reason) {
        thread->gap = (struct gap){reason, pc, clock_now()};
        thread->retry_delay = 0;
        if (strcmp(reason, "fatal_signal") != 0)
            tooling_announce(a, (struct perch_event){PERCH_EVENT_GAP, thread->tid, .address = pc});
        jit_note_gap(a);
    }
    retry_later(a, thread);
}

void thread_end_gap(struct attachment *a, struct thread *thread)
{
    const struct gap *gap = &thread->gap;
    if (!gap->reason)
        return;
    if (a->recording->window.start_time) {
        thread_introduce(a, thread);
        path_break(&thread->path, TRACE_EDGE_GAP);
        struct trace_gap record = {thread->path.next.thread, gap->start, clock_now(), gap->address,
                                   gap->reason};
        trace_write_gap(a->recorder->writer, &record);
        a->recorder->progress->gaps++;
    }
    thread->gap.reason = NULL;
    thread->next_edge = TRACE_EDGE_GAP;
}

static void await_trigger(const struct attachment *a, const struct thread *thread)
{
    struct slot *slot = thread->slot.shared;
    if (!a->settings->trigger)
        return;
    slot->version = VERSION_CHECKING;
    slot->countdown = 1;
    slot->checks_deferred = ENDLESS_CHECKS;
}

static const char *take_slot(struct attachment *a, struct thread *thread)
{
    if (thread->slot.shared)
        return NULL;
    if (!slot_take(a->space.slots, &thread->slot))
        return "too_many_threads";
    a->space.by_slot[thread->slot.index] = thread;
    thread->epoch = translator_epoch(a->space.base->translator);
    thread->slot.shared->countdown =
        versions_are_chosen(&a->space.cache->environment) ? ENDLESS_CHECKS : a->settings->burst;
    await_trigger(a, thread);
    tooling_meet_thread(a, thread);
    return NULL;
}

/* Bursts go on where they were. A stop in the middle of a change may have left them anyhow. */
static enum version resume_bursts(const struct cache *cache, struct slot *slot)
{
    bool bursts = cache->environment.bursts;
    enum version version =
        bursts && slot->version == VERSION_CHECKING ? VERSION_CHECKING : VERSION_RECORDING;
    if (cache->environment.is_paced)
        version = pacing_version();
    uint64_t interval = cache->config->interval[version];
    uint64_t countdown = slot->countdown;
    uint64_t deferred = slot->checks_deferred;
    slot->version = version;
    slot->countdown = bursts ? MIN(MAX(countdown, 1), interval + 1) : 0;
    slot->checks_deferred = MIN(deferred, interval);
    return version;
}

static const char *policy_obstacle(struct attachment *a, struct thread *thread)
{
    if (thread->policy_is_checked)
        return NULL;
    AUTO(seccomp_free) struct seccomp seccomp;
    seccomp_read(a->process, thread->tid, &seccomp);
    thread->policy_is_checked =
        cache_is_usable_under(&seccomp) &&
        (!toolbox_needs().shadows || cache_shadows_are_usable_under(&seccomp));
    return thread->policy_is_checked ? NULL : "seccomp";
}

/* Why the thread cannot run in the cache, wherever it is; or NULL, and it has a slot. */
static const char *thread_obstacle(struct attachment *a, struct thread *thread,
                                   const struct regs *regs)
{
    const char *obstacle = arch->thread_obstacle(thread->tid, regs);
    if (!obstacle)
        obstacle = policy_obstacle(a, thread);
    return obstacle ? obstacle : take_slot(a, thread);
}

static bool move_in(struct attachment *a, struct thread *thread, const struct regs *regs,
                    addr_t destination)
{
    const struct slot_handle *slot = &thread->slot;
    struct regs inside =
        regs_for_cache(regs, slot->shared, slot->address, slot->address + SLOT_RING, destination);
    bool has_moved = tracee_set_regs(thread->tid, &inside);
    a->threads_inside += has_moved;
    return has_moved;
}

static struct translation find_way_in(struct attachment *a, struct thread *thread,
                                      const struct regs *regs, enum version *version)
{
    const char *obstacle =
        clock_now() < a->dumps_core_by ? "fatal_signal" : thread_obstacle(a, thread, regs);
    if (obstacle)
        return (struct translation){.obstacle = obstacle};
    if (thread->next_edge == TRACE_EDGE_WINDOW) {
        await_trigger(a, thread);
        thread->bookmark_count = 0;
    }
    witness_entry(thread, regs);
    *version = resume_bursts(a->space.cache, thread->slot.shared);
    const struct module *module = modules_find(&a->space.base->modules, regs->pc);
    if (!module || module->is_generated)
        naming_catch_up(a);
    jit_note_stack(a, regs->gpr[arch->sp]);
    struct bookmark mark;
    bool is_in_block = bookmark_take(thread, regs, &mark);

    /* This very translation may be the one that finds no room, or changed code. */
    struct translation way = {.obstacle = "shared_cache"};
    for (int tries = 0; tries < 5 && !way.address && !a->space.is_estranged; tries++) {
        space_purge_if_needed(a);
        struct translator *translator = codebase_through(a)->translator;
        way = is_in_block ? foothold_resume(translator, *version, mark.at)
                          : translator_resume(translator, *version, regs->pc);
    }
    if (way.address && thread->next_edge == TRACE_EDGE_WINDOW)
        translator_prepare_returns(a->space.base->translator, *version, regs->gpr[arch->sp]);
    return way;
}

static void note_entry(struct attachment *a, struct thread *thread)
{
    thread->state = THREAD_CACHED;
    thread->retry_at = 0;
    thread_end_gap(a, thread);
    thread_introduce(a, thread);
}

/* The thread is stopped between two native instructions. If it cannot enter, a gap begins. */
bool thread_enter(struct attachment *a, struct thread *thread, const struct regs *regs)
{
    if (a->space.is_patching && !thread_obstacle(a, thread, regs) &&
        patching_enter(a, thread, regs)) {
        note_entry(a, thread);
        thread->next_edge = TRACE_EDGE_SIGNAL;
        return true;
    }
    enum version version = VERSION_RECORDING;
    struct translation way = find_way_in(a, thread, regs, &version);
    if (way.obstacle) {
        thread_begin_gap(a, thread, way.obstacle, regs->pc);
        return false;
    }

    struct slot_handle *slot = &thread->slot;
    const struct translator *translator = a->space.base->translator;
    if (thread->epoch != translator_epoch(translator))
        slot_clear_mirrors(slot);
    thread->epoch = translator_epoch(translator);
    slot_prepare(a->space.cache, slot, thread->tid);
    if (!move_in(a, thread, regs, way.address))
        return false;

    note_entry(a, thread);
    thread->path.next.window = a->recording->window.number;
    thread->path.next.generation = translator_generation(translator);
    if (version != VERSION_RECORDING)
        path_break(&thread->path, TRACE_EDGE_BURST);
    else if (path_begin(&thread->path, regs->pc, thread->next_edge))
        unwind((struct unwinder){codebase_through(a)->translator, a->recorder, a->process,
                                 &a->space.maps},
               regs, &thread->path.callers);
    thread->next_edge = TRACE_EDGE_SIGNAL;
    return true;
}

/* A stop has cut the thread's transfer short. The runtime does the rest, even if perch dies. */
void thread_finish_transfer(struct attachment *a, struct thread *thread, const struct regs *regs)
{
    if (thread_obstacle(a, thread, regs))
        return;
    struct slot *slot = thread->slot.shared;
    thread->call = regs_syscall(regs);
    slot_prepare(a->space.cache, &thread->slot, thread->tid);
    enum version version = resume_bursts(a->space.cache, slot);
    slot->reason = EXIT_TRANSFER;
    slot->syscall_number = thread->call.number;
    slot->first_argument = thread->call.args[0];
    slot->in_syscall = true;
    slot->recall = true;
    if (move_in(a, thread, regs, a->space.cache->routines[0].exit[version][EXIT_TRANSFER]))
        park(a, thread);
}

/* Some faults name the instruction that caused them. */
static void make_signal_native(struct attachment *a, struct thread *thread,
                               const struct point *point, addr_t cache_pc, addr_t native_pc)
{
    siginfo_t info;
    if (!tracee_get_siginfo(thread->tid, &info) || !signal_is_fault(&info))
        return;
    bool is_bad_access = info.si_signo == SIGSEGV || info.si_signo == SIGBUS;
    thread->signal_is_ours =
        (is_bad_access && !point_is_programs_own(point)) || thread->has_abandoned_handler;
    /* An alignment check has no address, and keeps the thread out by itself. */
    if (point->is_reading_code && info.si_addr)
        generated_refuse(a->space.base->translator, native_pc);
    if ((uintptr_t)info.si_addr == cache_pc) {
        memcpy(&info.si_addr, &native_pc, sizeof native_pc);
        tracee_set_siginfo(thread->tid, &info);
    }
}

/* Its registers are gone or make no sense. If it was in a system call, the slot has the rest. */
static void salvage(struct thread *thread, const char *reason)
{
    if (thread->state == THREAD_PARKED)
        return;
    const struct slot *slot = thread->slot.shared;
    if (slot->in_syscall || slot->request) {
        path_collect_all(&thread->path, &thread->slot,
                         (struct path_end){.cursor = slot->cursor, .pc = slot->pc});
        return;
    }
    path_collect(&thread->path, &thread->slot);
    path_lose(&thread->path, reason);
    slot_clear_ring(&thread->slot);
}

static void restore_native_state(struct attachment *a, struct thread *thread, struct standstill *at)
{
    const struct point *point = &at->point;
    const struct regs *regs = &at->regs;
    struct slot_handle *slot = &thread->slot;
    struct recovery native = standstill_recover(at, slot->shared);
    struct path_end end = {native.cursor, native.regs.pc, *point, regs->gpr[arch->scratch]};

    /* The kernel has not seen the thread enter the section, and may have forgotten it. */
    addr_t abort = modules_rseq_abort(&a->space.base->modules, native.regs.pc);
    if (abort)
        native.regs.pc = abort;
    standstill_leave(at, slot->address, a->space.cache->routines[0].runtime.finish_call, &native);
    slot->shared->countdown = native.countdown;
    slot_forget_call(slot, native.regs.gpr[arch->sp]);
    thread->call_has_returned = native.call_has_returned;
    if (at->stop.kind == STOP_SIGNAL)
        make_signal_native(a, thread, point, regs->pc, native.regs.pc);
    bookmark_note(a, thread, at, &native.regs);
    patching_excuse_fault(a, thread, at);
    if (thread->state == THREAD_PARKED)
        return;

    if (abort) {
        thread->errand = ERRAND_RSEQ;
    } else if (slot->shared->request == REQUEST_LEAVE && slot->shared->reason == EXIT_SYSCALL) {
        thread->errand = ERRAND_SYSCALL;
        end.pc += arch->syscall_size;
    }
    path_collect_all(&thread->path, slot, end);
}

/* A handler that was given up may be anywhere. Native code may call address 0. */
static bool find_standstill(struct attachment *a, const struct thread *thread, struct stop stop,
                            struct standstill *at)
{
    struct recovery_tables tables = recovery_tables_of(a->space.cache);
    if (!standstill_find(a->process, &tables, stop, at))
        return false;
    if (thread->has_abandoned_handler)
        at->point = point_in_runtime();
    at->is_inside =
        thread->has_abandoned_handler || (at->is_inside && (at->regs.pc || !thread->is_probed));
    return true;
}

/* Returns the stop that is still to be served afterwards, as that of a native thread. */
struct stop thread_take_out(struct attachment *a, struct thread *thread, struct stop stop)
{
    struct standstill at;
    if (!find_standstill(a, thread, handling_finish(a, thread, stop), &at)) {
        salvage(thread, "thread_killed");
    } else if (at.is_inside) {
        restore_native_state(a, thread, &at);
    } else if (!thread->is_probed) {
        at.regs.slot = 0;
        tracee_set_regs(thread->tid, &at.regs);
        salvage(thread, "corrupted");
    }
    if (a->phase != PHASE_OPEN)
        path_break(&thread->path, TRACE_EDGE_WINDOW);
    if (thread->owes_counts && !a->settings->window)
        counts_collect(a, thread);
    patching_leave(thread);
    thread->has_news |= thread->slot.shared->has_news;
    thread->has_abandoned_handler = false;
    thread->slot.shared->tid = 0;
    a->threads_inside--;
    a->threads_parked -= thread->state == THREAD_PARKED;
    thread->state = THREAD_RUNNING;
    return at.stop;
}
