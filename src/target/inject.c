#include "target/inject.h"

#include "target/restart.h"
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

/* A stub that has been placed stays until the end, since a call may use its string. */
static struct error *place_stub(struct injection *injection, addr_t room)
{
    const struct process *process = injection->process;
    addr_t pc = injection->resume.pc;
    if (!padding_reaches(room, pc))
        room = padding_room_near(process, pc, room);
    size_t below = padding_reaches(room, pc) ? 0 : FAR_STUB_DATA_SIZE;
    struct covered covered = {.address = room - below, .size = below + INJECTION_STUB_SIZE};
    if (!room || !process_read(process, covered.address, covered.bytes, covered.size))
        return advise(
            fail("no module of pid %d has spare bytes near the code that it runs", process->pid),
            "perch needs %d for a moment; try again while the program does other work",
            INJECTION_STUB_SIZE);
    vec_push(&injection->covered, covered);
    injection->stub = room;
    inject_string(injection, STUB_SIGNATURE);
    return NULL;
}

static bool write_stub(const struct injection *injection)
{
    const struct process *process = injection->process;
    addr_t address = injection->stub;
    uint8_t stub[INJECTION_STUB_SIZE] = {0};
    uint8_t data[FAR_STUB_DATA_SIZE];
    struct regs resume = regs_after_restart(&injection->resume);
    if (padding_reaches(address, injection->resume.pc)) {
        arch->write_injection_stub(stub, address, &resume);
        return process_write(process, address, stub, STUB_CODE_SIZE);
    }
    arch->write_far_stub(data, stub, address, injection->tid, &resume);
    return process_write(process, address - sizeof data, data, sizeof data) &&
           process_write(process, address, stub, STUB_CODE_SIZE);
}

static bool was_placed_for(const struct injection *injection, addr_t pc)
{
    return padding_reaches(injection->stub, pc) ||
           vec_last(&injection->covered)->size > INJECTION_STUB_SIZE;
}

/* Makes the stub resume the thread as it stands now. */
static struct error *adopt_state(struct injection *injection)
{
    if (!tracee_get_regs(injection->tid, &injection->resume))
        return thread_lost(injection);
    tracee_abort_rseq(injection->process, injection->tid, &injection->resume);
    free(injection->vectors);
    injection->vectors = arch->save_vectors ? arch->save_vectors(injection->tid) : NULL;
    if (!was_placed_for(injection, injection->resume.pc))
        TRY(place_stub(injection, injection->stub));
    if (!write_stub(injection))
        return advise(fail_errno("cannot write to the memory of pid %d", injection->process->pid),
                      "the kernel must allow a tracer to do so; see proc_mem.force_override");
    return NULL;
}

static void restore_state(const struct injection *injection)
{
    if (injection->vectors)
        arch->restore_vectors(injection->tid, injection->vectors);
    tracee_set_regs(injection->tid, &injection->resume);
}

static bool is_ending(struct stop stop)
{
    return stop.kind == STOP_EXITING || stop.kind == STOP_DEAD || stop.kind == STOP_EXEC;
}

static struct error *deliver_signals(struct injection *injection, struct stop stop)
{
    restore_state(injection);
    while (stop.kind == STOP_SIGNAL) {
        struct delivery delivery = restart_deliver(injection->process, injection->tid, stop.signal);
        if (delivery.is_undecided)
            injection->undecided =
                (struct undecided_call){delivery.frame, stop.signal, injection->resume.syscall};
        stop = delivery.stop;
    }
    return is_ending(stop) ? thread_lost(injection) : adopt_state(injection);
}

/* Calls that the controller must see are not blocked, and have not begun. */
static bool needs_revealing(const struct injection *injection)
{
    const struct regs *regs = &injection->resume;
    struct syscall call = regs_syscall(regs);
    return regs->restart == RESTART_HIDDEN && !syscall_runs_natively(&call) &&
           !syscall_is_mapping(&call) && !syscall_may_return_short(&call) &&
           restart_may_reveal(injection->process, injection->tid, regs);
}

/* Its call could be neither revealed nor left hidden without showing. */
static struct error *check_call(const struct injection *injection)
{
    struct syscall call = regs_syscall(&injection->resume);
    if (injection->resume.restart != RESTART_HIDDEN || !syscall_may_return_short(&call))
        return NULL;
    return advise(fail("the threads of pid %d are blocked in writes", injection->process->pid),
                  "try again when it does other work");
}

struct error *inject_begin(const struct process *process, pid_t tid, addr_t room,
                           struct injection *out)
{
    *out = (struct injection){.process = process, .tid = tid};
    if (!tracee_get_regs(tid, &out->resume))
        return thread_lost(out);
    struct error *error = check_call(out);
    if (!error)
        error = place_stub(out, room);
    if (error) {
        error->number = ERANGE;
        return error;
    }
    seccomp_read(process, tid, &out->seccomp);
    while (needs_revealing(out)) {
        struct stop stop = restart_reveal(process, tid);
        out->has_moved = true;
        if (stop.kind == STOP_SYSCALL_EXIT)
            break;
        TRY(deliver_signals(out, stop));
    }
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
    if (!injection->has_called && regs_will_restart(&injection->resume))
        tracee_end_call_mask(injection->tid);
    injection->has_moved = injection->has_called = true;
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

/* Only the thread can ask for a handler's flags. The end of the frame's siginfo is spare. */
static void decide_call(struct injection *injection)
{
    struct undecided_call call = injection->undecided;
    uint64_t action[4] = {0}; /* the second word has the flags */
    addr_t spare = call.frame + sizeof(siginfo_t) - sizeof action;
    uint64_t before[COUNT_OF(action)];
    struct syscall ask = {.number = SYS_rt_sigaction,
                          .args = {(uint64_t)call.signal, 0, spare, sizeof(uint64_t)}};
    injection->undecided.frame = 0;
    if (!call.frame || !process_read(injection->process, spare, before, sizeof before))
        return;
    if (succeeded(inject_call(injection, "read a signal's action", &ask, NULL)) &&
        process_read(injection->process, spare, action, sizeof action) && !(action[1] & SA_RESTART))
        frame_fail_call(injection->process, call.frame, call.number);
    process_write(injection->process, spare, before, sizeof before);
}

/* The kernel restarts an interrupted call only on its way out of a signal or an interrupt.
 * Returns false if a signal has come between. */
static bool put_back(struct injection *injection)
{
    const struct process *process = injection->process;
    struct regs regs;
    decide_call(injection);
    if (injection->is_lost || is_ending(restart_conceal(process, injection->tid)))
        return true;
    restore_state(injection);
    if (!tracee_get_regs(injection->tid, &regs) || regs.restart != RESTART_OWED ||
        !restart_may_reveal(process, injection->tid, &regs))
        return true;
    struct stop stop = restart_reveal(process, injection->tid);
    if (stop.kind == STOP_SYSCALL_EXIT)
        restart_conceal(process, injection->tid);
    return stop.kind != STOP_SIGNAL || !succeeded(deliver_signals(injection, stop));
}

void inject_end(struct injection *injection)
{
    if (!injection->stub)
        return;
    while (injection->has_moved && !put_back(injection))
        continue;
    seccomp_free(&injection->seccomp);
    free(TAKE(injection->vectors));
    vec_each (covered, &injection->covered)
        process_write(injection->process, covered->address, covered->bytes, covered->size);
    vec_free(&injection->covered);
    injection->stub = 0;
    wakeup_repeat_tracee_news();
}
