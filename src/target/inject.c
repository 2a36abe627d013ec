#include "target/inject.h"

#include "target/wakeup.h"

#include <errno.h>

struct error *inject_find_room(const struct process *process, const struct maps *maps, addr_t *out)
{
    AUTO(padding_free) struct padding padding = padding_survey(process, maps);
    padding_disarm(process, &padding);
    *out = padding.room;
    return padding_require_room(process, &padding);
}

static struct error *thread_lost(struct injection *injection)
{
    injection->is_lost = true;
    struct error *error = fail("thread %d ended while perch was using it", injection->tid);
    error->number = ESRCH;
    return error;
}

/* Makes the stub resume the thread as it stands now. */
static struct error *adopt_state(struct injection *injection)
{
    if (!tracee_get_regs(injection->tid, &injection->resume))
        return thread_lost(injection);
    tracee_abort_rseq(injection->process, injection->tid, &injection->resume);
    uint8_t stub[INJECTION_STUB_SIZE] = {0};
    struct regs resume = regs_after_restart(&injection->resume);
    arch->write_injection_stub(stub, &resume);
    if (!process_write(injection->process, injection->stub, stub, STUB_CODE_SIZE))
        return advise(fail_errno("cannot write to the memory of pid %d", injection->process->pid),
                      "the kernel must allow a tracer to do so; see proc_mem.force_override");
    return NULL;
}

struct error *inject_begin(const struct process *process, pid_t tid, addr_t room,
                           struct injection *out)
{
    *out = (struct injection){.process = process, .tid = tid};
    if (!tracee_get_regs(tid, &out->resume))
        return thread_lost(out);
    seccomp_read(process, tid, &out->seccomp);
    out->stub = room;
    inject_string(out, STUB_SIGNATURE);
    return adopt_state(out);
}

addr_t inject_string(struct injection *injection, const char *text)
{
    addr_t address = injection->stub + STUB_CODE_SIZE;
    char string[STUB_STRING_SIZE] = {0};
    memcpy(string, text, strnlen(text, sizeof string - 1));
    process_write(injection->process, address, string, sizeof string);
    return address;
}

static bool is_ending(struct stop stop)
{
    return stop.kind == STOP_EXITING || stop.kind == STOP_DEAD || stop.kind == STOP_EXEC;
}

static struct error *deliver_signals(struct injection *injection, struct stop stop)
{
    tracee_set_regs(injection->tid, &injection->resume);
    while (stop.kind == STOP_SIGNAL) {
        tracee_deliver(injection->tid, stop.signal);
        stop = tracee_await(injection->process, injection->tid);
    }
    return is_ending(stop) ? thread_lost(injection) : adopt_state(injection);
}

static void aim_at_stub(const struct injection *injection, const struct syscall *call)
{
    struct regs regs = injection->resume;
    regs.pc = injection->stub;
    regs.syscall = NO_SYSCALL;
    regs.gpr[arch->syscall_number] = call->number;
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        regs.gpr[arch->syscall_args[i]] = call->args[i];
    tracee_set_regs(injection->tid, &regs);
}

struct error *inject_call(struct injection *injection, const char *what, const struct syscall *call,
                          uint64_t *result)
{
    if (injection->is_lost)
        return thread_lost(injection);
    if (!seccomp_allows(&injection->seccomp, call)) {
        errno = EPERM;
        return advise(fail_errno("the seccomp filter of pid %d may not let it %s",
                                 injection->process->pid, what),
                      "allow the system calls that docs/safety.md lists");
    }
    /* Should perch die, a signal that the call waits for would be taken in the stub, and the call
     * would then start over and wait for good. */
    if (!injection->has_moved && regs_will_restart(&injection->resume))
        tracee_end_call_mask(injection->tid);
    injection->has_moved = true;
    aim_at_stub(injection, call);
    for (struct stop stop = {0}; stop.kind != STOP_SYSCALL_EXIT;) {
        tracee_run_to_syscall(injection->tid);
        if (injection->meanwhile)
            injection->meanwhile(injection->context);
        stop = tracee_await(injection->process, injection->tid);
        if (is_ending(stop))
            return thread_lost(injection);
        if (stop.kind == STOP_SIGNAL) {
            TRY(deliver_signals(injection, stop));
            aim_at_stub(injection, call);
        }
    }

    struct regs regs;
    if (!tracee_get_regs(injection->tid, &regs))
        return thread_lost(injection);
    int64_t value = regs_syscall_result(&regs);
    if (value < 0 && value >= -4095) {
        errno = (int)-value;
        return fail_errno("pid %d cannot %s", injection->process->pid, what);
    }
    if (result)
        *result = (uint64_t)value;
    return NULL;
}

void inject_end(struct injection *injection)
{
    if (!injection->stub)
        return;
    /* The kernel restarts an interrupted call only on its way out of a signal or an interrupt. */
    if (injection->has_moved && !injection->is_lost) {
        tracee_interrupt(injection->tid);
        tracee_run_to_syscall(injection->tid);
        if (!is_ending(tracee_await(injection->process, injection->tid)))
            tracee_set_regs(injection->tid, &injection->resume);
    }
    seccomp_free(&injection->seccomp);
    padding_erase(injection->process, injection->stub);
    injection->stub = 0;
    wakeup_repeat_tracee_news();
}
