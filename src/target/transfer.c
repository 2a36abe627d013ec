#include "target/transfer.h"

#include "base/file.h"

#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The kernel moves no more than this in one call. */
#define LARGEST_TRANSFER 0x7ffff000

static bool has_timeout(int socket, int option)
{
    struct timeval timeout = {0};
    socklen_t size = sizeof timeout;
    return getsockopt(socket, SOL_SOCKET, option, &timeout, &size) || timeout.tv_sec ||
           timeout.tv_usec;
}

/* Even with no timeout, poll fails if a signal comes and it has nothing to report. */
static bool has_trouble(int socket)
{
    return poll(&(struct pollfd){.fd = socket}, 1, 0) > 0;
}

/* A datagram is never continued, and a pending error is the program's to find. */
static bool is_healthy_stream(const struct process *process, int number, bool allow_timeout)
{
    int type = 0;
    socklen_t size = sizeof type;
    AUTO(fd_drop) int handle = (int)syscall(SYS_pidfd_open, process->pid, 0);
    AUTO(fd_drop) int copy = (int)syscall(SYS_pidfd_getfd, handle, number, 0);
    return !getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &size) && type == SOCK_STREAM &&
           (allow_timeout ||
            (!has_timeout(copy, SO_SNDTIMEO) && !has_timeout(copy, SO_RCVTIMEO))) &&
           !has_trouble(copy);
}

static bool is_blocking(const struct process *process, pid_t tid, int number)
{
    AUTO(mem_drop) char *name = text_format("fdinfo/%d", number);
    AUTO(mem_drop) char *info = process_read_file(process, tid, name, NULL);
    return info && !(text_number_after(info, "\nflags:", 8) & O_NONBLOCK);
}

/* Whether the call, on this file, does all that it is asked unless a signal comes. */
static bool file_takes_all(const struct process *process, pid_t tid, const struct syscall *call,
                           bool was_disturbed)
{
    int number = (int)call->args[0];
    AUTO(mem_drop) char *link = text_format("task/%d/fd/%d", tid, number);
    struct stat status;
    if (fstatat(process->directory, link, &status, 0))
        return false;
    if (call->kind == SYSCALL_READ || call->kind == SYSCALL_READV)
        return S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR;
    if (!is_blocking(process, tid, number))
        return false;
    if (S_ISSOCK(status.st_mode))
        return is_healthy_stream(process, number, was_disturbed);
    return S_ISFIFO(status.st_mode) || (was_disturbed && S_ISCHR(status.st_mode)) ||
           call->kind == SYSCALL_SENDFILE;
}

/* How much the call asks for, as far as its registers tell; 0 if it is not one to finish. */
static uint64_t size_asked(const struct syscall *call)
{
    const uint64_t *args = call->args;
    const uint64_t unfit = MSG_DONTWAIT | MSG_PEEK;
    switch (call->kind) {
    case SYSCALL_RANDOM:
        return args[1];
    case SYSCALL_READ:
        return args[2];
    case SYSCALL_WRITE:
        return call->number == SYS_sendto && args[3] & unfit ? 0 : args[2];
    case SYSCALL_RECV:
        return syscall_may_return_short(call) && !(args[3] & unfit) ? args[2] : 0;
    case SYSCALL_SENDFILE:
        return args[3];
    case SYSCALL_SENDMSG:
    case SYSCALL_RECVMSG:
        return syscall_may_return_short(call) && !(args[2] & unfit) ? LARGEST_TRANSFER : 0;
    case SYSCALL_READV:
    case SYSCALL_WRITEV:
        return LARGEST_TRANSFER;
    default:
        return 0;
    }
}

bool transfer_may_be_cut(const struct process *process, pid_t tid, const struct regs *regs,
                         bool was_disturbed)
{
    struct syscall call = regs_syscall(regs);
    int64_t done = regs_syscall_result(regs);
    if (done <= 0 || (uint64_t)done >= MIN(size_asked(&call), LARGEST_TRANSFER))
        return false;
    if (!was_disturbed && (!syscall_may_return_short(&call) || call.kind == SYSCALL_RECVMSG))
        return false;
    return call.kind == SYSCALL_RANDOM || file_takes_all(process, tid, &call, was_disturbed);
}
