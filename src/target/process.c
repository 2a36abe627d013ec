#include "target/process.h"

#include "arch/arch.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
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

void processes_close(process_list *processes)
{
    vec_each (process, processes)
        process_close(process);
    vec_free(processes);
}

struct error *process_open_memory(struct process *process)
{
    pid_t tid = process_live_thread(process);
    int memory = process_open_file(process, tid, "mem", O_RDWR);
    if (memory < 0)
        return fail_errno("cannot open the memory of pid %d", process->pid);
    fd_drop(&process->memory);
    fd_drop(&process->root);
    process->memory = memory;
    process->root = process_open_file(process, tid, "root", O_PATH | O_DIRECTORY);
    return NULL;
}

/* Memory that is gone reads as empty, where an unmapped address gives an error. */
bool process_memory_is_alive(const struct process *process)
{
    char byte;
    return process->memory >= 0 && pread(process->memory, &byte, 1, 0) != 0;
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

void process_list_some_threads(const struct process *process, size_t most, tid_list *out)
{
    /* The kernel fills all the room that it is given, at some cost for each entry. */
    _Alignas(struct dirent64) char entries[KIB(32)];
    size_t room = MIN(most, sizeof entries / sizeof(struct dirent64)) * sizeof(struct dirent64);
    AUTO(fd_drop) int fd = openat(process->directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    out->count = 0;
    for (ssize_t size;
         fd >= 0 && out->count < most && (size = getdents64(fd, entries, room)) > 0;) {
        for (const char *at = entries; at < entries + size && out->count < most;) {
            const struct dirent64 *entry = (const void *)at;
            pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (tid > 0)
                vec_push(out, tid);
            at += entry->d_reclen;
        }
    }
}

void process_list_threads(const struct process *process, tid_list *out)
{
    process_list_some_threads(process, SIZE_MAX, out);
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
    return fd < 0 ? NULL : file_read_text(fd, size);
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
bool process_thread_status(const struct process *process, pid_t tid, struct thread_status *out)
{
    AUTO(mem_drop) char *status = process_read_file(process, tid, "status", NULL);
    const char *state = status ? strstr(status, "\nState:\t") : NULL;
    if (!state)
        return false;
    *out = (struct thread_status){
        .state = state[strlen("\nState:\t")],
        .tgid = (pid_t)text_number_after(status, "\nTgid:", 10),
        .tracer = (pid_t)text_number_after(status, "\nTracerPid:", 10),
        .uid = (uid_t)text_number_after(status, "\nUid:", 10),
        .threads = text_number_after(status, "\nThreads:", 10),
        .is_kernel_thread = text_number_after(status, "\nKthread:", 10),
        .seccomp_mode = text_number_after(status, "\nSeccomp:", 10),
        .seccomp_filters = text_number_after(status, "\nSeccomp_filters:", 10),
        .mapped_bytes = KIB(text_number_after(status, "\nVmSize:", 10)),
        .locked_bytes = KIB(text_number_after(status, "\nVmLck:", 10)),
        .descriptor_room = text_number_after(status, "\nFDSize:", 10),
        .has_shadow_stack = strstr(status, "_Thread_features:\tshstk"),
        .has_pending_signal = text_number_after(status, "\nSigPnd:", 16) ||
                              text_number_after(status, "\nShdPnd:", 16),
        .heeded_signals =
            text_number_after(status, "\nSigCgt:", 16) | text_number_after(status, "\nSigIgn:", 16),
    };
    return true;
}

uint64_t process_limit(const struct process *process, const char *name)
{
    AUTO(mem_drop) char *label = text_format("\nMax %s", name);
    AUTO(mem_drop)
    char *limits = process_read_file(process, process_live_thread(process), "limits", NULL);
    return limits ? text_number_after(limits, label, 10) : 0;
}

DIR *process_list_descriptors(const struct process *process)
{
    int fd = process_open_file(process, process_live_thread(process), "fd", O_RDONLY | O_DIRECTORY);
    DIR *descriptors = fd < 0 ? NULL : fdopendir(fd);
    if (!descriptors)
        fd_drop(&fd);
    return descriptors;
}

int process_copy_descriptor(const struct process *process, int fd)
{
    const int of_thread = O_EXCL; /* since Linux 6.9; a leader that has ended has no descriptors */
    pid_t tid = process_live_thread(process);
    AUTO(fd_drop)
    int handle = (int)syscall(SYS_pidfd_open, tid, tid == process->pid ? 0 : of_thread);
    return (int)syscall(SYS_pidfd_getfd, handle, fd, 0);
}

bool process_can_open_one_more(const struct process *process)
{
    uint64_t limit = process_limit(process, "open files");
    struct thread_status status;
    if (!process_thread_status(process, process_live_thread(process), &status) ||
        status.descriptor_room < limit)
        return true;
    DIR *descriptors = process_list_descriptors(process);
    if (!descriptors)
        return true;
    uint64_t below_limit = 0;
    for (const struct dirent *entry; (entry = readdir(descriptors));)
        below_limit += entry->d_name[0] != '.' && strtoull(entry->d_name, NULL, 10) < limit;
    closedir(descriptors);
    return below_limit < limit;
}

bool process_has_thread(const struct process *process, pid_t tid)
{
    AUTO(mem_drop) char *path = text_format("task/%d", tid);
    return !faccessat(process->directory, path, F_OK, 0) ||
           (errno != ENOENT && errno != ESRCH && errno != EBADF);
}

bool process_thread_is_blocked(const struct process *process, pid_t tid, struct syscall *call)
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
    return true;
}

bool process_thread_position(const struct process *process, pid_t tid, struct position *out)
{
    AUTO(mem_drop) char *text = process_read_file(process, tid, "syscall", NULL);
    char *pc = text ? strrchr(text, ' ') : NULL;
    const char *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;
    if (sp)
        *out = (struct position){strtoull(sp, NULL, 16), strtoull(pc, NULL, 16)};
    return sp;
}

bool process_self_can(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    return !syscall(SYS_capget, &header, sets) &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

void process_self_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

void process_self_offer_as_victim(void)
{
    const int highest = 1000;
    AUTO(fd_drop) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        dprintf(fd, "%d", highest);
}

bool process_signal_dumps_core(const struct process *process, pid_t tid, int signal)
{
    static const int fatal[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};
    struct thread_status status;
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (signal == fatal[i])
            return process_thread_status(process, tid, &status) &&
                   !(status.heeded_signals >> (signal - 1) & 1);
    return false;
}

bool process_stack_has(const struct process *process, addr_t sp,
                       bool (*is_wanted)(const void *context, addr_t word), const void *context)
{
    addr_t stack[KIB(128) / sizeof(addr_t)];
    ssize_t size = pread(process->memory, stack, sizeof stack, (off_t)align_down(sp, sizeof sp));
    for (size_t i = 0; i < (size_t)MAX(size, 0) / sizeof *stack; i++)
        if (is_wanted(context, stack[i]))
            return true;
    return false;
}

static bool is_within(const void *range, addr_t word)
{
    return range_has(*(const struct range *)range, word);
}

bool process_stack_points_into(const struct process *process, addr_t sp, struct range range)
{
    return process_stack_has(process, sp, is_within, &range);
}
