/* Threads in handlers: what they ask for, and letting them finish before they are taken out. */
#include "control/internal.h"
#include "control/unwind.h"
#include "target/wakeup.h"

#include <unistd.h>

#define LONGEST_HANDLER SECOND

size_t handling_find_callers(struct attachment *a, const struct regs *regs, addr_t *out,
                             size_t most)
{
    struct wire_series callers = {0};
    size_t count = 0;
    unwind(
        (struct unwinder){codebase_through(a)->translator, a->recorder, a->process, &a->space.maps},
        regs, &callers);
    struct wire_in in = {.rest = wire_written(&callers.out)};
    for (addr_t caller = 0; in.rest.size && count < most;) {
        caller = wire_get_near(&in, caller);
        out[count] = caller;
        count += caller > TRACE_CALLER_MAY_LACK;
    }
    vec_free(&callers.out);
    return count;
}

static size_t unwind_for(struct attachment *a, const struct thread *thread)
{
    struct slot *slot = thread->slot.shared;
    struct regs regs = {.pc = slot->pc};
    memcpy(regs.gpr, slot->regs, sizeof regs.gpr);
    return handling_find_callers(a, &regs, (addr_t *)((char *)slot + SLOT_CALLERS), MOST_CALLERS);
}

bool handling_serve(struct attachment *a, struct thread *thread)
{
    if (!thread->tooled)
        return false;
    uint32_t request = thread->slot.shared->request;
    if (request < REQUEST_CALLERS) {
        tool_thread_drain(thread->tooled);
        return false;
    }
    addr_t address = thread->slot.shared->answer;
    uint64_t answer = 0;
    if (request == REQUEST_CALLERS)
        answer = unwind_for(a, thread);
    else if (request == REQUEST_WAY_OUT)
        tool_process_learn_way_out(a->tooled, address);
    else
        answer = tool_process_provide_shadows(a->tooled, address);
    slot_answer(&thread->slot, answer);
    return true;
}

static uint64_t bit_of(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

/* If a thread faults with that signal blocked, the kernel resets its handler. */
static uint64_t signals_to_hold(void)
{
    return ~(bit_of(SIGSEGV) | bit_of(SIGBUS) | bit_of(SIGILL) | bit_of(SIGFPE) | bit_of(SIGTRAP) |
             bit_of(SIGSYS));
}

/* The kernel queues a signal again that is blocked when a tracer passes it on. The slot has the
 * mask first, for the thread to put back if perch dies. */
static void hold_signals(const struct thread *thread, uint64_t own_mask)
{
    thread->slot.shared->must_halt = true;
    thread->slot.shared->own_mask = own_mask;
    thread->slot.shared->holds_signals = true;
    tracee_set_mask(thread->tid, own_mask | signals_to_hold());
}

static struct stop run_until_halted(struct attachment *a, struct thread *thread, int signal,
                                    uint64_t deadline)
{
    struct stop stop;
    tracee_run_with(thread->tid, signal);
    for (uint32_t ticket = wakeup_ticket(); !tracee_peek(thread->tid, &stop);
         ticket = wakeup_ticket()) {
        if (thread->slot.shared->handling != HANDLING_UNDER_WAY || clock_now() >= deadline) {
            tracee_interrupt(thread->tid);
            break;
        }
        if (!handling_serve(a, thread))
            wakeup_wait(ticket, clock_now() + POLL_EVERY);
    }
    return tracee_reach_fault(a->process, tracee_await(a->process, thread->tid));
}

static bool is_fault(struct stop stop)
{
    siginfo_t info;
    return stop.kind == STOP_SIGNAL && tracee_get_siginfo(stop.tid, &info) &&
           signal_is_fault(&info);
}

/* perch_read may lose a race with an unmapping, and a handler may expect faults. */
static bool mend_fault(const struct thread *thread)
{
    struct slot *slot = thread->slot.shared;
    struct regs regs;
    if (!slot->on_fault || !tracee_get_regs(thread->tid, &regs))
        return false;
    regs.pc = slot->on_fault;
    regs.gpr[arch->arguments[0]] = thread->slot.address;
    slot->on_fault = 0;
    return tracee_set_regs(thread->tid, &regs);
}

static void abandon(struct thread *thread, const char *deed, const char *remedy)
{
    thread->has_abandoned_handler = true;
    const struct slot *slot = thread->slot.shared;
    toolbox_fail(advise(fail("a handler of %s %s in thread %d, at %#lx; the thread has gone on",
                             toolbox_name_of(slot->handler_tool), deed, thread->tid, slot->pc),
                        "%s", remedy));
}

static bool is_handling(const struct thread *thread, struct stop stop)
{
    return thread->tooled && thread->slot.shared->handling == HANDLING_UNDER_WAY &&
           !thread->has_abandoned_handler &&
           (stop.kind == STOP_INTERRUPT || stop.kind == STOP_GROUP || stop.kind == STOP_SIGNAL);
}

/* Queued again, a real-time signal would come after later ones of its number. So perch keeps it. */
static int keep_or_pass(struct stop stop, siginfo_t *kept)
{
    const int first_real_time = 32;
    if (stop.kind != STOP_SIGNAL)
        return 0;
    return stop.signal >= first_real_time && tracee_get_siginfo(stop.tid, kept) ? 0 : stop.signal;
}

/* A signal can only be put in the place of another. That one does nothing, should perch die. */
static struct stop bring_back(const struct attachment *a, struct thread *thread, struct stop stop,
                              const siginfo_t *kept)
{
    const int carrier = SIGWINCH;
    pid_t pid = a->process->pid;
    if (stop.kind == STOP_INTERRUPT || stop.kind == STOP_GROUP) {
        tracee_set_mask(thread->tid, ~bit_of(carrier));
        tgkill(pid, thread->tid, carrier);
    }
    while (stop.kind == STOP_INTERRUPT || stop.kind == STOP_GROUP ||
           (stop.kind == STOP_SIGNAL && stop.signal == SIGSTOP)) {
        tracee_run_with(thread->tid, stop.kind == STOP_SIGNAL ? SIGSTOP : 0);
        stop = tracee_await(a->process, thread->tid);
    }
    if (stop.kind == STOP_SIGNAL && stop.signal == carrier) {
        tracee_set_siginfo(thread->tid, kept);
        stop.signal = thread->true_signal = kept->si_signo;
    } else {
        syscall(SYS_rt_tgsigqueueinfo, pid, thread->tid, kept->si_signo, kept);
    }
    return stop;
}

struct stop handling_finish(struct attachment *a, struct thread *thread, struct stop stop)
{
    uint64_t own_mask;
    siginfo_t kept = {0};
    if (!is_handling(thread, stop) || !tracee_get_mask(thread->tid, &own_mask))
        return stop;
    uint64_t deadline = clock_now() + (toolbox_has_failed() ? CHORES_EVERY : LONGEST_HANDLER);
    hold_signals(thread, own_mask);
    while (is_handling(thread, stop)) {
        bool has_faulted = is_fault(stop);
        if (has_faulted && !mend_fault(thread))
            abandon(thread, "has faulted", "use perch_read for memory that may not be there");
        else if (has_faulted)
            stop = run_until_halted(a, thread, 0, deadline);
        else if (stop.kind == STOP_SIGNAL && !(signals_to_hold() & bit_of(stop.signal)))
            abandon(thread, "was interrupted", "the target was sent a fatal signal");
        else if (clock_now() >= deadline)
            abandon(thread, "has taken over a second", "keep handlers short");
        else
            stop = run_until_halted(a, thread, keep_or_pass(stop, &kept), deadline);
    }
    if (kept.si_signo)
        stop = bring_back(a, thread, stop, &kept);
    tracee_set_mask(thread->tid, own_mask);
    thread->slot.shared->holds_signals = false;
    wakeup_repeat_tracee_news();
    return stop;
}

/* A stop makes a handler finish, or ends it. */
void handling_watch(struct attachment *a, uint64_t now)
{
    const uint64_t suspicious = 100 * MILLISECOND;
    if (!a->tooled)
        return;
    each_thread (thread, a) {
        const struct slot *slot = thread->state == THREAD_CACHED ? thread->slot.shared : NULL;
        if (!slot || slot->handling != HANDLING_UNDER_WAY ||
            slot->handlers_begun != thread->handlers_begun)
            thread->handling_since = now;
        thread->handlers_begun = slot ? slot->handlers_begun : 0;
        if (now - thread->handling_since > suspicious)
            thread_interrupt(thread);
    }
}
