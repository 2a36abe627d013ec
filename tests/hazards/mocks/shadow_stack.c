/* Preloaded into perch, this gives a shadow stack to each thread that is named "shadowed". */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/ptrace.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    NOTE_SHADOW_STACK = 0x204,
    NOTE_GUARDED_STACK = 0x410,
};

typedef long ptrace_function(int request, pid_t tid, long address, void *data);
ptrace_function ptrace;

static bool is_shadowed(pid_t tid)
{
    char path[32], name[32] = "";
    snprintf(path, sizeof path, "/proc/%d/comm", tid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, name, sizeof name - 1);
    close(file);
    return size > 0 && strcmp(name, "shadowed\n") == 0;
}

long ptrace(int request, pid_t tid, long address, void *data)
{
    if (request == PTRACE_GETREGSET &&
        (address == NOTE_SHADOW_STACK || address == NOTE_GUARDED_STACK) && is_shadowed(tid)) {
        const struct iovec *set = data;
        memset(set->iov_base, 1, set->iov_len);
        return 0;
    }
    return ((ptrace_function *)dlsym(RTLD_NEXT, "ptrace"))(request, tid, address, data);
}
