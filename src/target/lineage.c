/* Where a process comes from, and how far through its life it is. process.h declares these. */
#include "base/file.h"
#include "target/process.h"
#include "target/stat.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <string.h>
#include <unistd.h>

enum stat_flag {
    FLAG_EXITING = 0x4,
    FLAG_ONLY_FORKED = 0x40,
};

/* One that has begun to exit runs no more code, and may have given up its memory. */
bool process_thread_is_dead(const struct process *process, pid_t tid)
{
    AUTO(mem_drop) char *stat = process_read_file(process, tid, "stat", NULL);
    return stat ? stat_number(stat, STAT_FLAGS) & FLAG_EXITING : !process_has_thread(process, tid);
}

static char *read_file_of(pid_t tid, const char *name)
{
    AUTO(process_close) struct process process = NO_PROCESS;
    return succeeded(process_open(tid, &process)) ? process_read_file(&process, tid, name, NULL)
                                                  : NULL;
}

pid_t process_of_thread(pid_t tid)
{
    AUTO(mem_drop) char *status = read_file_of(tid, "status");
    return status ? (pid_t)text_number_after(status, "\nTgid:", 10) : 0;
}

bool process_lineage(pid_t pid, struct lineage *out)
{
    AUTO(mem_drop) char *stat = read_file_of(pid, "stat");
    if (stat)
        *out = (struct lineage){
            .parent = (pid_t)stat_number(stat, STAT_PARENT),
            .session = (pid_t)stat_number(stat, STAT_SESSION),
            .start_time = stat_number(stat, STAT_START_TIME),
            .has_called_exec = !(stat_number(stat, STAT_FLAGS) & FLAG_ONLY_FORKED),
        };
    return stat;
}

bool process_is_loading(const struct process *process)
{
    AUTO(mem_drop) char *stat = process_read_file(process, process->pid, "stat", NULL);
    return stat && stat_number(stat, STAT_SIZE) && !stat_number(stat, STAT_CODE_START);
}

/* A forked child starts with fewer resident pages than its parent. If the parent's change
 * meanwhile, nothing can be told, and sharing is the safe answer. */
static bool has_same_memory_use(pid_t pid, pid_t parent)
{
    AUTO(mem_drop) char *before = read_file_of(parent, "statm");
    AUTO(mem_drop) char *own = read_file_of(pid, "statm");
    AUTO(mem_drop) char *after = read_file_of(parent, "statm");
    return before && own && after && (!strcmp(own, before) || strcmp(before, after) != 0);
}

bool process_shares_memory(const struct process *process)
{
    struct lineage lineage;
    if (!process_lineage(process->pid, &lineage) || !lineage.parent || lineage.has_called_exec)
        return false;
    AUTO(process_close) struct process parent = NO_PROCESS;
    if (!succeeded(process_open(lineage.parent, &parent)))
        return false;
    pid_t tid = process_live_thread(&parent);
    long order = syscall(SYS_kcmp, (long)process->pid, (long)tid, (long)KCMP_VM, 0L, 0L);
    if (order >= 0)
        return !order;
    /* A kernel or a container may lack kcmp. Whoever may open one process's memory may also open
     * that of another which shares it. */
    AUTO(fd_drop) int memory = process_open_file(&parent, tid, "mem", O_RDONLY);
    return memory >= 0 && has_same_memory_use(process->pid, tid);
}
