/* A live process, as /proc shows it. Nothing here stops or changes it, but for process_write. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "image/layout.h"
#include "runtime/syscalls.h"

#include <dirent.h>
#include <sys/types.h>

struct process {
    pid_t pid;
    int directory; /* in /proc: it stays this process's even if the pid is reused */
    int memory;
    int root;
};

#define NO_PROCESS ((struct process){.directory = -1, .memory = -1, .root = -1})

typedef VEC(pid_t) tid_list;
typedef VEC(struct process) process_list;

static inline void tid_list_free(tid_list *list)
{
    vec_free(list);
}

MUST_USE struct error *process_open(pid_t pid, struct process *out);
void process_close(struct process *process);
void processes_close(process_list *processes);

/* Opens the address space, which each exec replaces. If that fails, the one before stays open. */
MUST_USE struct error *process_open_memory(struct process *process);

/* False after an exec, until the memory is opened again. */
bool process_memory_is_alive(const struct process *process);

bool process_read(const struct process *process, addr_t address, void *out, size_t size);
bool process_write(const struct process *process, addr_t address, const void *data, size_t size);
struct image_memory process_image_memory(const struct process *process);

/* The list is empty once the process is gone. */
void process_list_threads(const struct process *process, tid_list *out);
void process_list_some_threads(const struct process *process, size_t most, tid_list *out);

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
    uint64_t threads; /* in its process */
    bool is_kernel_thread;
    uint64_t seccomp_mode;
    uint64_t seccomp_filters;
    uint64_t mapped_bytes;
    uint64_t locked_bytes;
    uint64_t descriptor_room; /* no open descriptor has a number this high */
    bool has_shadow_stack;
    bool has_pending_signal;
    uint64_t heeded_signals; /* caught or ignored; bit 0 is signal 1 */
};

bool process_thread_status(const struct process *process, pid_t tid, struct thread_status *out);

/* Whether a word in the top 128 KiB of a stack, where a signal frame would be, is in the range. */
bool process_stack_points_into(const struct process *process, addr_t sp, struct range range);
bool process_stack_has(const struct process *process, addr_t sp,
                       bool (*is_wanted)(const void *context, addr_t word), const void *context);

bool process_signal_dumps_core(const struct process *process, pid_t tid, int signal);

/* A soft limit by its name in /proc, such as "open files". 0 if it is unlimited or unknown. */
uint64_t process_limit(const struct process *process, const char *name);

/* Its folder of descriptors, for closedir; or NULL. */
DIR *process_list_descriptors(const struct process *process);
int process_copy_descriptor(const struct process *process, int fd); /* or -1 */
bool process_can_open_one_more(const struct process *process);

/* When /proc cannot be read, as for lack of descriptors, a thread exists and is alive. */
bool process_has_thread(const struct process *process, pid_t tid);
bool process_thread_is_dead(const struct process *process, pid_t tid);

/* Whether the thread is asleep in a system call, and which. */
bool process_thread_is_blocked(const struct process *process, pid_t tid, struct syscall *call);

struct position {
    addr_t sp;
    addr_t pc;
};

/* False while the thread runs. */
bool process_thread_position(const struct process *process, pid_t tid, struct position *out);

/* The process that any thread belongs to, or 0. */
pid_t process_of_thread(pid_t tid);

struct lineage {
    pid_t parent;
    pid_t session;
    bool has_called_exec;
    uint64_t start_time; /* with the pid, it tells a process from all others */
};

bool process_lineage(pid_t pid, struct lineage *out);

/* Whether an exec has given it new memory, and is still filling that. */
bool process_is_loading(const struct process *process);

/* Whether it runs in its parent's address space, as after vfork. */
bool process_shares_memory(const struct process *process);

/* Whether the calling process has a capability. */
bool process_self_can(int capability);

/* If memory runs out, the kernel is to kill perch and not the target. */
void process_self_offer_as_victim(void);

void process_self_raise_descriptor_limit(void);
