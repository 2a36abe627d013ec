/* A live process, as /proc shows it. Nothing here stops or changes it, but for process_write. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "image/layout.h"
#include "runtime/syscalls.h"

#include <sys/types.h>

struct process {
    pid_t pid;
    int directory; /* in /proc: it stays this process's even if the pid is reused */
    int memory;
    int root;
};

#define NO_PROCESS ((struct process){.directory = -1, .memory = -1, .root = -1})

typedef VEC(pid_t) tid_list;

MUST_USE struct error *process_open(pid_t pid, struct process *out);
void process_close(struct process *process);

/* Opens the address space, which each exec replaces. */
MUST_USE struct error *process_open_memory(struct process *process);

bool process_read(const struct process *process, addr_t address, void *out, size_t size);
bool process_write(const struct process *process, addr_t address, const void *data, size_t size);
struct image_memory process_image_memory(const struct process *process);

/* The list is empty once the process is gone. */
void process_list_threads(const struct process *process, tid_list *out);

/* A thread that is no zombie, which the leader may be while others go on. 0 if there is none. */
pid_t process_live_thread(const struct process *process);

/* Opens, or reads all of, a file in a thread's directory. On failure -1 or NULL, with errno. */
int process_open_file(const struct process *process, pid_t tid, const char *name, int flags);
char *process_read_file(const struct process *process, pid_t tid, const char *name, size_t *size);

/* The arguments joined by spaces, and a thread's name. The caller frees them. */
char *process_command(const struct process *process);
char *process_thread_name(const struct process *process, pid_t tid);

struct thread_status {
    char state; /* as in ps */
    pid_t tgid;
    pid_t tracer;
    uid_t uid;
    bool is_kernel_thread;
    uint64_t seccomp_mode;
    uint64_t seccomp_filters;
    uint64_t mapped_bytes;
    uint64_t locked_bytes;
    bool has_pending_signal;
};

bool process_thread_status(const struct process *process, pid_t tid, struct thread_status *out);

/* When /proc cannot be read, as for lack of descriptors, a thread exists and is alive. */
bool process_has_thread(const struct process *process, pid_t tid);
bool process_thread_is_dead(const struct process *process, pid_t tid);

/* Whether the thread is asleep in a system call, and which, with its stack pointer. */
bool process_thread_is_blocked(const struct process *process, pid_t tid, struct syscall *call,
                               addr_t *sp);
