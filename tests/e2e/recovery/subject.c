#include "subject.h"

#include "cpu.h"
#include "require.h"
#include "target/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static int await_status(pid_t pid)
{
    int status;
    while (waitpid(pid, &status, 0) < 0)
        REQUIRE(errno == EINTR, "cannot wait for the subject");
    return status;
}

static _Noreturn void become_subject(const char *path, int gate, int output)
{
    char go;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (read(gate, &go, 1) == 1 && dup2(output, SUBJECT_PIPE) == SUBJECT_PIPE)
        execl(path, path, NULL);
    _exit(EXIT_FAILURE);
}

static pid_t launch(const char *path, int output)
{
    int gate[2];
    REQUIRE(!pipe2(gate, O_CLOEXEC), "cannot make a pipe");
    pid_t pid = fork();
    REQUIRE(pid >= 0, "cannot fork");
    if (!pid) {
        close(gate[1]);
        become_subject(path, gate[0], output);
    }
    REQUIRE(!ptrace(PTRACE_SEIZE, pid, 0L, (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD)),
            "cannot trace the subject");
    REQUIRE(write(gate[1], "", 1) == 1, "cannot release the subject");
    close(gate[0]);
    close(gate[1]);

    REQUIRE(await_status(pid) >> 16 == PTRACE_EVENT_EXEC, "cannot run %s", path);
    tracee_interrupt(pid);
    tracee_run(pid);
    REQUIRE(await_status(pid) >> 16 == PTRACE_EVENT_STOP, "the subject did not stop");
    return pid;
}

static addr_t find_memory(const struct process *process)
{
    AUTO(maps_free) struct maps maps = {0};
    require_success(maps_read(process, &maps));
    addr_t memory = 0;
    vec_each (mapping, &maps.list)
        if (mapping->writable && mapping->inode)
            memory = mapping->range.start;
    REQUIRE(memory, "the subject has no data");
    return memory;
}

struct subject subject_start(const char *path)
{
    int ends[2];
    REQUIRE(!pipe2(ends, O_CLOEXEC | O_NONBLOCK), "cannot make a pipe");
    struct subject subject = {.pipe = ends[0]};
    require_success(process_open(launch(path, ends[1]), &subject.process));
    close(ends[1]);
    require_success(process_open_memory(&subject.process));
    subject.memory = find_memory(&subject.process);

    struct state state;
    subject_get(&subject, &state);
    state.regs.gpr[arch->sp] = subject.memory + SUBJECT_STACK_SIZE;
    state.regs.syscall = NO_SYSCALL;
    subject_set(&subject, &state);
    return subject;
}

void subject_end(struct subject *subject)
{
    kill(subject->process.pid, SIGKILL);
    await_status(subject->process.pid);
    process_close(&subject->process);
    close(subject->pipe);
}

/* The kernel stops hiding its trap flag once it has stepped an instruction that loads the flags. */
static void get_regs(const struct subject *subject, struct regs *out)
{
    REQUIRE(tracee_get_regs(subject->process.pid, out), "cannot read the subject's registers");
    out->flags &= ~cpu_trap_flag;
    /* Stepping never interrupts a call, so the thread only stands in front of one. */
    if (out->restart == RESTART_HIDDEN)
        *out = regs_after_restart(out);
}

static void get_memory(const struct subject *subject, struct state *out)
{
    REQUIRE(process_read(&subject->process, subject->memory, out->memory, sizeof out->memory),
            "cannot read the subject's memory");
}

void subject_get(const struct subject *subject, struct state *out)
{
    get_regs(subject, &out->regs);
    get_memory(subject, out);
}

void subject_set(const struct subject *subject, const struct state *state)
{
    REQUIRE(
        tracee_set_regs(subject->process.pid, &state->regs) &&
            process_write(&subject->process, subject->memory, state->memory, sizeof state->memory),
        "cannot set the subject's state");
}

void subject_step(const struct subject *subject, struct state *state)
{
    const struct process *process = &subject->process;
    struct regs before = state->regs;
    /* After a system call, some CPUs trap once more before they run anything. */
    do {
        if (arch->follow)
            arch->follow(process->pid, TRACING_LOOKS_AWAY);
        REQUIRE(!ptrace(PTRACE_SINGLESTEP, process->pid, 0L, 0L), "cannot step");
        int status = await_status(process->pid);
        REQUIRE(WIFSTOPPED(status) && status >> 8 == SIGTRAP,
                "wait status %#x after a step from %#lx", status, before.pc);
        get_regs(subject, &state->regs);
    } while (state->regs.pc == before.pc && cpu_may_trap_in_place);
    cpu_hide_step(process, &before, &state->regs);
    get_memory(subject, state);
}

size_t subject_drain_pipe(const struct subject *subject)
{
    char bytes[4096];
    return (size_t)MAX(read(subject->pipe, bytes, sizeof bytes), 0);
}
