#include "target/inject.h"

#include "target/wakeup.h"

#include <errno.h>

/* The stub's code leaves this much of its room free. */
enum {
    STRING_SIZE = 16,
    CODE_SIZE = INJECTION_STUB_SIZE - STRING_SIZE
};

/* Every string starts like this, so a stub whose perch was killed can be told from other bytes. */
static const char signature[] = "perch";

/* Looks from the end of the mapping downward, and returns 0 if there is no room.
 * A stub whose perch was killed stays for good: a thread may still stand in it, or return to it
 * from a signal handler. Only its system call is taken out, which could now do harm. */
static addr_t find_padding(const struct process *process, const struct maps *maps,
                           const struct mapping *mapping, bool disarm)
{
    static const uint8_t zeros[INJECTION_STUB_SIZE];
    AUTO(image_layout_free) struct image_layout layout = {0};
    if (!maps_read_layout(process, maps, mapping, &layout))
        return 0;
    addr_t code_end = mapping->range.start;
    vec_each (segment, &layout.code)
        if (range_overlaps(*segment, mapping->range))
            code_end = MAX(code_end, segment->end);

    uint8_t bytes[INJECTION_STUB_SIZE];
    for (addr_t room = mapping->range.end - sizeof bytes; room >= code_end; room -= sizeof bytes) {
        if (!process_read(process, room, bytes, sizeof bytes))
            break;
        if (!memcmp(bytes, zeros, sizeof bytes))
            return room;
        if (memcmp(bytes + CODE_SIZE, signature, strlen(signature)) != 0)
            break;
        if (disarm)
            process_write(process, room, arch->syscall_sized_nop, arch->syscall_size);
    }
    return 0;
}

static struct error *find_room(const struct process *process, const struct maps *maps, bool disarm,
                               addr_t *out)
{
    /* The vDSO is the best place: nobody unmaps it, and no file's page gets copied. */
    for (int any_module = 0; any_module <= 1; any_module++) {
        vec_each (mapping, &maps->list) {
            if (!mapping->executable || mapping->writable || mapping->shared ||
                !(any_module ? mapping->inode : !strcmp(mapping->name, "[vdso]")))
                continue;
            *out = find_padding(process, maps, mapping, disarm);
            if (*out)
                return NULL;
        }
    }
    return advise(fail("no module of pid %d has %d spare bytes after its code", process->pid,
                       INJECTION_STUB_SIZE),
                  "perch needs them for a moment to map its cache; it cannot trace this program");
}

struct error *inject_find_room(const struct process *process, const struct maps *maps, addr_t *out)
{
    return find_room(process, maps, true, out);
}

struct error *inject_check_room(const struct process *process, const struct maps *maps)
{
    return find_room(process, maps, false, &(addr_t){0});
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
    if (!process_write(injection->process, injection->stub, stub, CODE_SIZE))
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
    inject_string(out, signature);
    return adopt_state(out);
}

addr_t inject_string(struct injection *injection, const char *text)
{
    addr_t address = injection->stub + CODE_SIZE;
    char string[STRING_SIZE] = {0};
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
    injection->has_moved = true;
    aim_at_stub(injection, call);
    for (struct stop stop = {0}; stop.kind != STOP_SYSCALL_EXIT;) {
        tracee_run_to_syscall(injection->tid);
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
    static const uint8_t zeros[INJECTION_STUB_SIZE];
    process_write(injection->process, injection->stub, zeros, sizeof zeros);
    injection->stub = 0;
    wakeup_repeat_tracee_news();
}
