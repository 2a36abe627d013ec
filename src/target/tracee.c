#include "target/tracee.h"

#include "base/clock.h"
#include "base/thread.h"
#include "target/wakeup.h"

#include <errno.h>
#include <linux/rseq.h>
#include <setjmp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

enum {
    PEEK = WEXITED | WSTOPPED | WNOWAIT | WNOHANG | __WALL | __WNOTHREAD
};

static long request(enum __ptrace_request what, pid_t tid, long data)
{
    return ptrace(what, tid, 0L, data);
}

static void follow(pid_t tid, enum tracer_step tracing)
{
    if (arch->follow)
        arch->follow(tid, tracing);
}

static sigjmp_buf seize_escape;
static volatile sig_atomic_t is_seizing;

static void on_alarm(int number)
{
    (void)number;
    if (!is_seizing)
        return;
    is_seizing = false;
    siglongjmp(seize_escape, 1);
}

void tracee_start(void)
{
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART | SA_NODEFER};
    sigaction(SIGALRM, &action, NULL);
    thread_unblock(SIGALRM);
    wakeup_on_tracee_news();
}

int tracee_seize(pid_t tid, bool with_children)
{
    const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
                         PTRACE_O_TRACEEXIT |
                         (with_children ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK : 0);
    /* An exec holds a lock that seizing needs, while it waits for us to reap the threads that it
     * has killed. The kernel restarts the request after any handler, so one must jump out. */
    const struct itimerval patience = {.it_value.tv_usec = 20 * 1000};
    if (sigsetjmp(seize_escape, 0))
        return EAGAIN;
    is_seizing = true;
    setitimer(ITIMER_REAL, &patience, NULL);
    int result = request(PTRACE_SEIZE, tid, options) ? errno : 0;
    is_seizing = false;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    if (!result)
        follow(tid, TRACING_BEGINS);
    return result;
}

void tracee_interrupt(pid_t tid)
{
    request(PTRACE_INTERRUPT, tid, 0);
}

static enum stop_kind syscall_stop_kind(pid_t tid)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    return info.op == PTRACE_SYSCALL_INFO_EXIT ? STOP_SYSCALL_EXIT : STOP_SYSCALL_ENTRY;
}

static struct stop stop_from(const siginfo_t *info)
{
    struct stop stop = {.tid = info->si_pid, .kind = STOP_DEAD, .signal = info->si_status & 0xff};
    if (info->si_code != CLD_TRAPPED && info->si_code != CLD_STOPPED)
        return stop;
    switch (info->si_status >> 8) {
    case PTRACE_EVENT_STOP:
        stop.kind = stop.signal == SIGTRAP ? STOP_INTERRUPT : STOP_GROUP;
        break;
    case PTRACE_EVENT_CLONE:
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
        stop.kind = STOP_CLONE;
        break;
    case PTRACE_EVENT_EXEC:
        stop.kind = STOP_EXEC;
        break;
    case PTRACE_EVENT_EXIT:
        stop.kind = STOP_EXITING;
        break;
    default:
        stop.kind = stop.signal == (SIGTRAP | 0x80) ? syscall_stop_kind(stop.tid) : STOP_SIGNAL;
    }
    return stop;
}

bool tracee_peek(pid_t tid, struct stop *out)
{
    siginfo_t info = {0};
    if (waitid(tid ? P_PID : P_ALL, (id_t)tid, &info, PEEK) || !info.si_pid)
        return false;
    *out = stop_from(&info);
    return true;
}

bool tracee_poll(pid_t tid, struct stop *out)
{
    if (!tracee_peek(tid, out))
        return false;
    /* After an exec that changed the thread's id, the kernel takes no request before this. */
    if (out->kind == STOP_DEAD || out->kind == STOP_EXEC)
        waitid(P_PID, (id_t)out->tid, &(siginfo_t){0}, PEEK & ~WNOWAIT);
    return true;
}

struct stop tracee_await(const struct process *process, pid_t tid)
{
    /* A dead leader is not reported until the other threads are reaped. */
    const uint64_t check_every = 20 * MILLISECOND;
    for (uint64_t check_at = clock_now() + check_every;;) {
        uint32_t ticket = wakeup_ticket();
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)tid, &info, PEEK))
            break;
        if (info.si_pid)
            return stop_from(&info);
        if (clock_now() >= check_at) {
            if (process_thread_is_dead(process, tid))
                break;
            check_at = clock_now() + check_every;
        }
        wakeup_wait(ticket, check_at);
    }
    return (struct stop){.tid = tid, .kind = STOP_DEAD};
}

bool signal_is_fault(const siginfo_t *info)
{
    int number = info->si_signo;
    return info->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGILL ||
                                 number == SIGFPE || number == SIGTRAP || number == SIGSYS);
}

/* The kernel unblocks the signal of a real fault. */
static bool has_queued_fault(pid_t tid)
{
    siginfo_t queued[16];
    struct __ptrace_peeksiginfo_args place = {.nr = COUNT_OF(queued)};
    uint64_t blocked;
    for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, tid, &place, queued)) > 0;
         place.off += (uint64_t)count)
        for (long i = 0; i < count; i++)
            if (signal_is_fault(&queued[i]) &&
                !ptrace(PTRACE_GETSIGMASK, tid, sizeof blocked, &blocked))
                return !(blocked >> (queued[i].si_signo - 1) & 1);
    return false;
}

bool tracee_get_mask(pid_t tid, uint64_t *out)
{
    return !ptrace(PTRACE_GETSIGMASK, tid, sizeof *out, out);
}

void tracee_set_mask(pid_t tid, uint64_t mask)
{
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
}

pid_t tracee_offspring(pid_t tid)
{
    unsigned long id = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, 0L, &id);
    return (pid_t)id;
}

/* The first request gives the mask that is to be restored, and the second calls that off. */
void tracee_end_call_mask(pid_t tid)
{
    uint64_t blocked;
    if (tracee_get_mask(tid, &blocked))
        tracee_set_mask(tid, blocked);
}

struct stop tracee_reach_fault(const struct process *process, struct stop stop)
{
    while ((stop.kind == STOP_INTERRUPT || stop.kind == STOP_GROUP) && has_queued_fault(stop.tid)) {
        tracee_run(stop.tid);
        stop = tracee_await(process, stop.tid);
    }
    return stop;
}

void tracee_run(pid_t tid)
{
    tracee_run_with(tid, 0);
}

void tracee_run_with(pid_t tid, int signal)
{
    follow(tid, TRACING_LOOKS_AWAY);
    request(PTRACE_CONT, tid, signal);
}

void tracee_run_to_syscall(pid_t tid)
{
    follow(tid, TRACING_SEES_CALLS);
    request(PTRACE_SYSCALL, tid, 0);
}

void tracee_listen(pid_t tid)
{
    request(PTRACE_LISTEN, tid, 0);
}

void tracee_detach(pid_t tid, int signal)
{
    follow(tid, TRACING_LOOKS_AWAY);
    request(PTRACE_DETACH, tid, signal);
}

void tracee_deliver(pid_t tid, int signal)
{
    tracee_interrupt(tid);
    follow(tid, TRACING_SEES_CALLS);
    request(PTRACE_SYSCALL, tid, signal);
}

bool tracee_get_regs(pid_t tid, struct regs *out)
{
    return arch->read_regs(tid, out);
}

bool tracee_set_regs(pid_t tid, const struct regs *regs)
{
    return arch->write_regs(tid, regs);
}

bool tracee_has_vectors_in_use(pid_t tid)
{
    AUTO(mem_drop) struct vectors *vectors = arch->save_vectors ? arch->save_vectors(tid) : NULL;
    return vectors;
}

bool tracee_get_siginfo(pid_t tid, siginfo_t *out)
{
    return !ptrace(PTRACE_GETSIGINFO, tid, 0L, out);
}

void tracee_set_siginfo(pid_t tid, const siginfo_t *info)
{
    ptrace(PTRACE_SETSIGINFO, tid, 0L, info);
}

static struct __ptrace_rseq_configuration rseq_of(pid_t tid)
{
    struct __ptrace_rseq_configuration rseq = {0};
    ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof rseq, &rseq);
    return rseq;
}

uint32_t tracee_rseq_signature(pid_t tid)
{
    return rseq_of(tid).signature;
}

void tracee_abort_rseq(const struct process *process, pid_t tid, struct regs *regs)
{
    addr_t area = rseq_of(tid).rseq_abi_pointer;
    addr_t pointer = 0;
    struct rseq_cs section;
    if (area &&
        process_read(process, area + offsetof(struct rseq, rseq_cs), &pointer, sizeof pointer) &&
        pointer && process_read(process, pointer, &section, sizeof section) &&
        regs->pc - section.start_ip < section.post_commit_offset)
        regs->pc = section.abort_ip;
}

struct syscall regs_syscall(const struct regs *regs)
{
    struct syscall call = {.number = regs->syscall, .args = {regs->first_argument}};
    if (regs->syscall != NO_SYSCALL)
        call.kind = syscall_kind_in(arch->syscall_kinds, regs->syscall);
    for (size_t i = 1; i < SYSCALL_ARGUMENTS; i++)
        call.args[i] = regs->gpr[arch->syscall_args[i]];
    return call;
}

int64_t regs_syscall_result(const struct regs *regs)
{
    return (int64_t)regs->gpr[arch->syscall_result];
}

bool regs_undo_eintr(struct regs *regs)
{
    struct syscall call = regs_syscall(regs);
    if (!syscall_may_fail_when_stopped(&call) || regs_syscall_result(regs) != -EINTR)
        return false;
    regs->gpr[arch->syscall_result] = (uint64_t)-ERESTARTNOHAND;
    return true;
}

struct regs regs_before_call(const struct regs *regs)
{
    struct regs interrupted = *regs;
    interrupted.gpr[arch->syscall_result] = (uint64_t)-ERESTARTNOINTR;
    return regs_after_restart(&interrupted);
}
