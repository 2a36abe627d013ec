#include "target/transfer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_stream_socket(const struct process *process, int number)
{
    int type = 0;
    socklen_t size = sizeof type;
    AUTO(fd_drop) int handle = (int)syscall(SYS_pidfd_open, process->pid, 0);
    AUTO(fd_drop) int copy = (int)syscall(SYS_pidfd_getfd, handle, number, 0);
    return !getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &size) && type == SOCK_STREAM;
}

/* No signal cuts a write to a regular file short, and a datagram is never continued. */
static bool is_blocking_stream(const struct process *process, int number, bool is_receiving)
{
    static const char label[] = "\nflags:";
    pid_t tid = process_live_thread(process);
    AUTO(mem_drop) char *link = text_format("task/%d/fd/%d", tid, number);
    AUTO(mem_drop) char *name = text_format("fdinfo/%d", number);
    AUTO(mem_drop) char *info = process_read_file(process, tid, name, NULL);
    const char *flags = info ? strstr(info, label) : NULL;
    struct stat status;
    if (!flags || strtoul(flags + strlen(label), NULL, 8) & O_NONBLOCK ||
        fstatat(process->directory, link, &status, 0))
        return false;
    if (is_receiving)
        return is_stream_socket(process, number);
    return S_ISSOCK(status.st_mode) || S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode);
}

static uint64_t message_flags(const struct syscall *call)
{
    if (call->kind == SYSCALL_SENDMSG || call->kind == SYSCALL_RECVMSG)
        return call->args[2];
    return call->kind == SYSCALL_RECV || call->number == SYS_sendto ? call->args[3] : 0;
}

bool transfer_may_be_cut(const struct process *process, const struct regs *regs)
{
    struct syscall call = regs_syscall(regs);
    int64_t done = regs_syscall_result(regs);
    bool is_flat = call.kind == SYSCALL_WRITE || call.kind == SYSCALL_RECV;
    if (!syscall_may_return_short(&call) || call.kind == SYSCALL_BATCH || done <= 0 ||
        (is_flat && (uint64_t)done >= call.args[2]) ||
        message_flags(&call) & (MSG_DONTWAIT | MSG_PEEK))
        return false;
    return is_blocking_stream(process, (int)call.args[0],
                              call.kind == SYSCALL_RECV || call.kind == SYSCALL_RECVMSG);
}
