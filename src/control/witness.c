/* What tools that need everything are told, and how their hidden calls get past signals. */
#include "control/internal.h"

#include <sys/auxv.h>

static void announce_bad_access(struct attachment *a, const struct thread *thread,
                                const struct regs *regs)
{
    enum {
        DEPTH = 32
    };
    siginfo_t info;
    struct perch_access access;
    addr_t backtrace[DEPTH + 2] = {regs->pc};
    if (!tracee_get_siginfo(thread->tid, &info) || !signal_is_fault(&info) ||
        info.si_signo != SIGSEGV || info.si_code == SEGV_ACCERR ||
        !tool_find_access(a->tooled, regs->pc, &access))
        return;
    backtrace[1 + handling_find_callers(a, regs, backtrace + 1, DEPTH)] = 0;
    tooling_announce(a, (struct perch_event){
                            PERCH_EVENT_BAD_ACCESS, thread->tid, .address = (uintptr_t)info.si_addr,
                            .registers = regs->gpr, .access = &access, .backtrace = backtrace});
}

/* A handler is to be seen, even if the call that it interrupts is hidden. */
void witness_signal(struct attachment *a, struct thread *thread, const struct regs *regs)
{
    struct slot *slot = thread->slot.shared;
    if (!a->settings->sees_everything || !thread->tooled || thread->signal_is_ours)
        return;
    thread->signalled_at = regs->gpr[arch->sp];
    announce_bad_access(a, thread, regs);
    if (slot->version != VERSION_CHECKING)
        return;
    thread->hidden_count = MIN(thread->hidden_count, COUNT_OF(thread->hidden) - 1);
    thread->hidden[thread->hidden_count++] =
        (struct interrupted_call){thread->signalled_at, slot->burst_sp, slot->hidden};
    slot->version = VERSION_RECORDING;
}

/* On another stack, the frame is taken to be as large as any. */
void witness_stop(struct attachment *a, struct thread *thread, const struct regs *regs)
{
    uint64_t largest = MAX(getauxval(AT_MINSIGSTKSZ), KIB(8));
    addr_t sp = regs->gpr[arch->sp];
    addr_t before = thread->signalled_at;
    thread->signalled_at = 0;
    if (before && sp != before)
        tooling_announce(a,
                         (struct perch_event){PERCH_EVENT_SIGNAL_HANDLER, thread->tid,
                                              .number = MIN(before - arch->red_zone - sp, largest),
                                              .address = sp});
}

void witness_entry(struct thread *thread, const struct regs *regs)
{
    struct slot *slot = thread->slot.shared;
    for (size_t i = thread->hidden_count; i--;) {
        if (thread->hidden[i].sp != regs->gpr[arch->sp])
            continue;
        slot->burst_sp = thread->hidden[i].entry_sp;
        slot->hidden = thread->hidden[i].call;
        slot->version = VERSION_CHECKING;
        thread->hidden_count = i;
        return;
    }
}

/* One that is blocked in the cache has its registers in its slot. */
static void announce_held(const struct attachment *a, const struct thread *thread)
{
    struct regs regs;
    if (thread->state == THREAD_PARKED)
        memcpy(regs.gpr, thread->slot.shared->regs, sizeof regs.gpr);
    else if (!tracee_get_regs(thread->tid, &regs))
        return;
    memset(regs.gpr + arch->register_count, 0,
           (size_t)(MAX_REGISTERS - arch->register_count) * sizeof *regs.gpr);
    tooling_announce(a, (struct perch_event){PERCH_EVENT_THREAD_HELD, thread->tid,
                                             .address = regs.gpr[arch->sp], .registers = regs.gpr});
}

void witness_last_look(struct attachment *a, bool is_ending)
{
    if (!a->settings->sees_everything || !a->tooled || a->phase != PHASE_OPEN ||
        a->space.has_had_last_look)
        return;
    a->space.has_had_last_look = true;
    space_empty_regions(a);
    each_thread (thread, a) {
        if (thread->tooled)
            tool_thread_drain(thread->tooled);
        announce_held(a, thread);
    }
    tooling_announce(a, (struct perch_event){PERCH_EVENT_LAST_LOOK, .number = is_ending});
}
