#include "control/preflight.h"

#include "arch/arch.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* 0 if the kernel has no Yama. */
static int yama_scope(void)
{
    char digit = '0';
    AUTO(fd_drop) int fd = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, &digit, 1) == 1 ? digit - '0' : 0;
}

struct error *preflight_already_traced(pid_t pid, pid_t tracer)
{
    struct process process;
    struct thread_status status = {.tgid = tracer};
    AUTO(mem_drop) char *name = NULL;
    if (succeeded(process_open(tracer, &process))) {
        process_thread_status(&process, tracer, &status);
        name = process_thread_name(&process, tracer);
        process_close(&process);
    }
    return advise(
        fail("pid %d is already traced by pid %d (%s)", pid, status.tgid, name ? name : "?"),
        "a process can have only one tracer; detach that one, then try again");
}

struct error *preflight_explain_refusal(const struct process *process, pid_t tid, int number)
{
    struct thread_status status = {0};
    struct stat owner = {0};
    pid_t pid = process->pid;
    process_thread_status(process, tid, &status);
    if (status.tracer)
        return preflight_already_traced(pid, status.tracer);
    if (geteuid() && status.uid != geteuid())
        return advise(
            fail("no permission to trace pid %d, which belongs to uid %u", pid, status.uid),
            "run perch as that user, or as root with sudo");
    if (geteuid() && !fstatat(process->directory, "mem", &owner, 0) && owner.st_uid != geteuid())
        return advise(fail("no permission to trace pid %d, which is not dumpable", pid),
                      "it changed its user or asked for that itself; run perch as root with sudo");
    if (yama_scope() == 3 || (yama_scope() && geteuid()))
        return advise(
            fail("no permission to trace pid %d: Yama's ptrace_scope is %d", pid, yama_scope()),
            "run perch as root, or set `sysctl kernel.yama.ptrace_scope=0`");
    errno = number;
    return advise(fail_errno("no permission to trace pid %d", pid),
                  "perch needs CAP_SYS_PTRACE for it; in a container, add that capability");
}

static struct error *check_machine(const struct process *process, pid_t tid)
{
    /* A program that may be run but not read gets the benefit of the doubt. */
    Elf64_Ehdr header;
    AUTO(fd_drop) int fd = process_open_file(process, tid, "exe", O_RDONLY);
    if (fd < 0 || read(fd, &header, sizeof header) != sizeof header ||
        (header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == arch->isa->elf_machine))
        return NULL;
    return advise(fail("pid %d is not a 64-bit %s program", process->pid, arch->isa->name),
                  "perch cannot trace 32-bit programs; use a 64-bit build");
}

struct error *preflight_program(const struct process *process)
{
    return check_machine(process, process_live_thread(process));
}

static struct error *check_identity(const struct process *process)
{
    struct thread_status status;
    pid_t pid = process->pid;
    pid_t tid = process_live_thread(process);
    if (!tid || !process_thread_status(process, tid, &status))
        return advise(fail("pid %d has exited", pid),
                      "look the pid up with `pidof NAME` or `ps -e`");
    if (status.tgid != pid)
        return advise(fail("%d is a thread of pid %d, not a process", pid, status.tgid),
                      "use -p %d, which covers all its threads", status.tgid);
    if (status.is_kernel_thread || !status.mapped_bytes)
        return advise(fail("pid %d is a kernel thread", pid), "perch traces user programs only");
    if (pid == getpid())
        return advise(fail("pid %d is perch itself", pid), "give the pid of another process");
    return status.tracer ? preflight_already_traced(pid, status.tracer) : NULL;
}

struct error *preflight(struct process *process)
{
    TRY(check_identity(process));
    /* Opening its memory takes the same permission as ptrace. */
    AUTO(error_drop) struct error *error = process_open_memory(process);
    if (error)
        return preflight_explain_refusal(process, process_live_thread(process), error->number);
    return preflight_program(process);
}
