#include "target/exec.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The program, by a path that works from here. */
static char *locate(const struct process *process, pid_t tid, int directory, addr_t name_at)
{
    char name[PATH_MAX] = {0};
    AUTO(fd_drop) int memory = process_open_file(process, tid, "mem", O_RDONLY);
    if (pread(memory, name, sizeof name - 1, (off_t)name_at) < 0)
        return NULL;
    if (name[0] == '/')
        return text_format("/proc/%d/root%s", tid, name);
    if (directory == AT_FDCWD)
        return text_format("/proc/%d/cwd/%s", tid, name);
    return text_format("/proc/%d/fd/%d%s%s", tid, directory, name[0] ? "/" : "", name);
}

bool exec_would_lose_privileges(const struct process *process, pid_t tid,
                                const struct syscall *call)
{
    bool is_at = call->number == SYS_execveat;
    if ((call->number != SYS_execve && !is_at) || process_self_can(CAP_SYS_PTRACE))
        return false;
    AUTO(mem_drop)
    char *path = locate(process, tid, is_at ? (int)call->args[0] : AT_FDCWD, call->args[is_at]);
    struct stat status;
    if (!path || stat(path, &status) || !S_ISREG(status.st_mode))
        return false;
    /* Only a process of the same user and group can be traced without the capability. */
    return (status.st_mode & S_ISUID && status.st_uid != geteuid()) ||
           (status.st_mode & S_ISGID && status.st_gid != getegid()) ||
           getxattr(path, "security.capability", NULL, 0) > 0;
}
