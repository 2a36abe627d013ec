/* Preloaded into perch, this kills the controller just before one of its steps. A step is an
 * operation that changes the target: a write to its memory, or a ptrace request that does not
 * only read.
 *
 *   KILL_AT_STEP     which step, from 1
 *   KILL_IN_DETACH   if set, the steps after the front's request to end count; else those before
 *   KILL_FRONT_TOO   if set, the front dies first
 *   KILL_WAKES       a pid that gets SIGUSR1 just before */
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

static pid_t front;
static pid_t to_wake;
static bool kills_front;
static bool kills_in_detach;
static atomic_long steps_left;
static atomic_bool *is_counting; /* shared between the front and the controller */

__attribute__((constructor)) static void read_settings(void)
{
    const char *step = getenv("KILL_AT_STEP");
    const char *pid = getenv("KILL_WAKES");
    is_counting =
        mmap(NULL, sizeof *is_counting, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!step || is_counting == MAP_FAILED)
        abort();
    front = getpid();
    to_wake = pid ? (pid_t)strtol(pid, NULL, 10) : 0;
    kills_front = getenv("KILL_FRONT_TOO");
    kills_in_detach = getenv("KILL_IN_DETACH");
    steps_left = strtol(step, NULL, 10);
    *is_counting = !kills_in_detach;
}

static void count_step(void)
{
    if (!*is_counting || getpid() == front || --steps_left > 0)
        return;
    if (to_wake > 0)
        kill(to_wake, SIGUSR1);
    if (kills_front)
        kill(front, SIGKILL);
    kill(getpid(), SIGKILL);
}

static bool only_reads(enum __ptrace_request request)
{
    switch (request) {
    case PTRACE_GETEVENTMSG:
    case PTRACE_GETREGSET:
    case PTRACE_GETSIGINFO:
    case PTRACE_GETSIGMASK:
    case PTRACE_GET_RSEQ_CONFIGURATION:
    case PTRACE_GET_SYSCALL_INFO:
    case PTRACE_SECCOMP_GET_FILTER:
        return true;
    default:
        return false;
    }
}

long ptrace(enum __ptrace_request request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    pid_t tid = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *);
    void *data = va_arg(arguments, void *);
    va_end(arguments);
    long word;
    if (request == PTRACE_PEEKTEXT) /* here libc differs from the system call */
        return syscall(SYS_ptrace, (long)request, (long)tid, address, &word) ? -1 : word;
    if (!only_reads(request))
        count_step();
    return syscall(SYS_ptrace, (long)request, (long)tid, address, data);
}

/* Meson asks for 64-bit file offsets, so this is what perch's pwrite links to. */
ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    count_step();
    return syscall(SYS_pwrite64, (long)fd, buf, n, offset);
}

int kill(pid_t pid, int sig)
{
    if (sig == SIGTERM)
        *is_counting = kills_in_detach;
    return (int)syscall(SYS_kill, (long)pid, (long)sig);
}
