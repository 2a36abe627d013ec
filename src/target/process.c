#include "target/process.h"

#include "arch/arch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct error *process_open(pid_t pid, struct process *out)
{
    AUTO(mem_drop) char *path = text_format("/proc/%d", pid);
    *out = (struct process){.pid = pid, .memory = -1, .root = -1};
    out->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (out->directory >= 0)
        return NULL;
    if (errno != ENOENT)
        return fail_errno("cannot open %s", path);
    return advise(fail("there is no process with pid %d", pid),
                  "look the pid up with `pidof NAME` or `ps -e`");
}

void process_close(struct process *process)
{
    fd_drop(&process->directory);
    fd_drop(&process->memory);
    fd_drop(&process->root);
}

struct error *process_open_memory(struct process *process)
{
    pid_t tid = process_live_thread(process);
    fd_drop(&process->memory);
    fd_drop(&process->root);
    process->root = process_open_file(process, tid, "root", O_PATH | O_DIRECTORY);
    process->memory = process_open_file(process, tid, "mem", O_RDWR);
    return process->memory < 0 ? fail_errno("cannot open the memory of pid %d", process->pid)
                               : NULL;
}

bool process_read(const struct process *process, addr_t address, void *out, size_t size)
{
    return pread(process->memory, out, size, (off_t)address) == (ssize_t)size;
}

bool process_write(const struct process *process, addr_t address, const void *data, size_t size)
{
    return pwrite(process->memory, data, size, (off_t)address) == (ssize_t)size;
}

static bool read_image(void *process, addr_t address, void *out, size_t size)
{
    return process_read(process, address, out, size);
}

struct image_memory process_image_memory(const struct process *process)
{
    return (struct image_memory){read_image, (void *)process};
}

void process_list_threads(const struct process *process, tid_list *out)
{
    out->count = 0;
    int fd = openat(process->directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *tasks = fd < 0 ? NULL : fdopendir(fd);
    if (!tasks) {
        fd_drop(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0)
            vec_push(out, tid);
    }
    closedir(tasks);
}

pid_t process_live_thread(const struct process *process)
{
    if (!process_thread_is_dead(process, process->pid))
        return process->pid;
    tid_list tids = {0};
    errno = 0;
    process_list_threads(process, &tids);
    bool is_unknown = !tids.count && (errno == EMFILE || errno == ENFILE || errno == ENOMEM);
    pid_t live = is_unknown ? process->pid : 0;
    vec_each (tid, &tids)
        if (!live && !process_thread_is_dead(process, *tid))
            live = *tid;
    vec_free(&tids);
    /* An exec may have given the last thread the leader's id meanwhile. */
    return live || process_thread_is_dead(process, process->pid) ? live : process->pid;
}

int process_open_file(const struct process *process, pid_t tid, const char *name, int flags)
{
    AUTO(mem_drop) char *path = text_format("task/%d/%s", tid, name);
    return openat(process->directory, path, flags | O_CLOEXEC);
}

char *process_read_file(const struct process *process, pid_t tid, const char *name, size_t *size)
{
    AUTO(fd_drop) int fd = process_open_file(process, tid, name, O_RDONLY);
    if (fd < 0)
        return NULL;
    VEC(char) text = {0};
    for (ssize_t got = 1; got;) {
        vec_reserve(&text, 4096);
        got = read(fd, text.items + text.count, text.capacity - text.count - 1);
        if (got < 0 && errno != EINTR) {
            vec_free(&text);
            return NULL;
        }
        text.count += (size_t)MAX(got, 0);
    }
    text.items[text.count] = '\0';
    if (size)
        *size = text.count;
    return text.items;
}

char *process_command(const struct process *process)
{
    size_t size = 0;
    char *command = process_read_file(process, process_live_thread(process), "cmdline", &size);
    while (size && !command[size - 1])
        size--;
    for (size_t i = 0; i < size; i++)
        if (!command[i])
            command[i] = ' ';
    return command ? command : text_copy("");
}

char *process_thread_name(const struct process *process, pid_t tid)
{
    size_t size = 0;
    char *name = process_read_file(process, tid, "comm", &size);
    if (size)
        name[size - 1] = '\0';
    return name ? name : text_copy("");
}

/* Labels start with a newline. The kernel escapes those in a thread's name. */
static uint64_t status_number(const char *status, const char *label, int base)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

bool process_thread_status(const struct process *process, pid_t tid, struct thread_status *out)
{
    AUTO(mem_drop) char *status = process_read_file(process, tid, "status", NULL);
    const char *state = status ? strstr(status, "\nState:\t") : NULL;
    if (!state)
        return false;
    *out = (struct thread_status){
        .state = state[strlen("\nState:\t")],
        .tgid = (pid_t)status_number(status, "\nTgid:", 10),
        .tracer = (pid_t)status_number(status, "\nTracerPid:", 10),
        .uid = (uid_t)status_number(status, "\nUid:", 10),
        .is_kernel_thread = status_number(status, "\nKthread:", 10),
        .seccomp_mode = status_number(status, "\nSeccomp:", 10),
        .seccomp_filters = status_number(status, "\nSeccomp_filters:", 10),
        .mapped_bytes = KIB(status_number(status, "\nVmSize:", 10)),
        .locked_bytes = KIB(status_number(status, "\nVmLck:", 10)),
        .has_pending_signal =
            status_number(status, "\nSigPnd:", 16) || status_number(status, "\nShdPnd:", 16),
    };
    return true;
}

bool process_has_thread(const struct process *process, pid_t tid)
{
    AUTO(mem_drop) char *path = text_format("task/%d", tid);
    return !faccessat(process->directory, path, F_OK, 0) || (errno != ENOENT && errno != ESRCH);
}

bool process_thread_is_dead(const struct process *process, pid_t tid)
{
    struct thread_status status;
    if (!process_thread_status(process, tid, &status))
        return !process_has_thread(process, tid);
    return status.state == 'Z' || status.state == 'X';
}

bool process_thread_is_blocked(const struct process *process, pid_t tid, struct syscall *call,
                               addr_t *sp)
{
    /* "running", or -1 outside a call, or the number, the arguments, SP and PC. */
    AUTO(mem_drop) char *text = process_read_file(process, tid, "syscall", NULL);
    if (!text || text[0] < '0' || text[0] > '9')
        return false;
    char *next;
    call->number = strtoull(text, &next, 10);
    call->kind = syscall_kind_in(arch->syscall_kinds, call->number);
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        call->args[i] = strtoull(next, &next, 16);
    *sp = strtoull(next, NULL, 16);
    return true;
}
