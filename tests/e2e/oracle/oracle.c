/* oracle OUTPUT COMMAND...
 *
 * Single-steps every thread of a command from its first instruction, through execs but not into
 * forked children, and lists its branches as `perch dump --raw` does. Direct branches have a
 * fourth field, their target, which tells where a branch that was not taken would have gone.
 * A fifth marks one that repeats an exclusive sequence if its store has failed.
 * The exit status is the command's.
 *
 * This is the truth that perch is compared with, so it shares no code with perch. */
#include "cpu.h"

#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_THREADS = 64,
    ORACLE_FAILED = 125,
};

struct thread {
    pid_t tid;
    bool started;     /* its first stop, which ptrace made, has been seen */
    bool has_stepped; /* its last stop was for that */
    struct instruction stepping;
    FILE *lines;
    char *text;
    size_t text_size;
};

static struct thread threads[MAX_THREADS];
static size_t thread_count;

static struct thread *thread_find(pid_t tid)
{
    for (size_t i = 0; i < thread_count; i++)
        if (threads[i].tid == tid)
            return &threads[i];
    if (thread_count == MAX_THREADS)
        errx(ORACLE_FAILED, "more than %d threads", MAX_THREADS);

    struct thread *thread = &threads[thread_count++];
    thread->tid = tid;
    thread->lines = open_memstream(&thread->text, &thread->text_size);
    if (!thread->lines)
        err(ORACLE_FAILED, "open_memstream");
    fprintf(thread->lines, "thread %d\n", tid);
    return thread;
}

/* The instruction being stepped has run, and led to `arrival`. */
static void thread_note_step(struct thread *thread, uint64_t arrival)
{
    const struct instruction *ran = &thread->stepping;
    bool repeated = ran->repeats && arrival == ran->address;
    /* After a system call, some CPUs trap once more before they run anything. */
    if (!thread->has_stepped && arrival == ran->address && ran->next != arrival)
        return;
    if (ran->next != 0 && arrival != ran->next && !repeated)
        errx(ORACLE_FAILED, "the step at %" PRIx64 " led to %" PRIx64 ", not to %" PRIx64,
             ran->address, arrival, ran->next);
    if (!ran->branch)
        return;

    fprintf(thread->lines, "%s %" PRIx64 " %" PRIx64, ran->branch, ran->address, arrival);
    if (ran->target != 0)
        fprintf(thread->lines, " %" PRIx64, ran->target);
    fputs(ran->retries ? " 1\n" : "\n", thread->lines);
}

/* A thread that another has just killed is left alone: its death is reported next. */
static void thread_step(struct thread *thread)
{
    siginfo_t stop;
    struct instruction next;
    if (ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &stop) != 0)
        return;
    bool has_stepped = stop.si_signo == SIGTRAP && stop.si_code == TRAP_TRACE;
    if (has_stepped)
        cpu_finish_step(thread->tid, &thread->stepping);
    if (!cpu_next_instruction(thread->tid, &next))
        return;

    if (has_stepped)
        thread_note_step(thread, next.address);
    bool is_for_program = stop.si_signo != SIGTRAP || cpu_is_programs_trap(&stop);
    long delivered = thread->started && is_for_program ? stop.si_signo : 0;
    thread->started = true;
    thread->has_stepped = has_stepped;
    thread->stepping = next;
    ptrace(PTRACE_SINGLESTEP, thread->tid, NULL, delivered);
}

/* A step costs several times less when it wakes no other CPU. */
static void stay_on_this_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)sched_getcpu(), &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) != 0)
        err(ORACLE_FAILED, "sched_setaffinity");
}

/* Leaves the command stopped at its first instruction. */
static pid_t launch(char **command)
{
    pid_t pid = fork();
    if (pid < 0)
        err(ORACLE_FAILED, "fork");
    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execvp(command[0], command);
        err(ORACLE_FAILED, "%s", command[0]);
    }

    int status;
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    if (waitpid(pid, &status, 0) != pid || ptrace(PTRACE_SETOPTIONS, pid, NULL, options) != 0)
        errx(ORACLE_FAILED, "cannot trace %s", command[0]);
    return pid;
}

/* Returns the exit status as a shell would. */
static int step_to_end(pid_t pid)
{
    thread_step(thread_find(pid));
    for (;;) {
        int status;
        pid_t tid = waitpid(-1, &status, __WALL);
        if (tid < 0)
            err(ORACLE_FAILED, "waitpid");
        if (WIFSTOPPED(status))
            thread_step(thread_find(tid));
        else if (tid == pid)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
}

static void write_threads(const char *path)
{
    FILE *output = fopen(path, "w");
    if (!output)
        err(ORACLE_FAILED, "%s", path);
    for (struct thread *thread = threads; thread < threads + thread_count; thread++) {
        if (fclose(thread->lines) != 0 || fputs(thread->text, output) == EOF)
            err(ORACLE_FAILED, "%s", path);
        free(thread->text);
    }
    if (fclose(output) != 0)
        err(ORACLE_FAILED, "%s", path);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(ORACLE_FAILED, "usage: oracle OUTPUT COMMAND...");
    stay_on_this_cpu();
    int status = step_to_end(launch(argv + 2));
    write_threads(argv[1]);
    return status;
}
