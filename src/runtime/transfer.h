/* The rest of a transfer that a ptrace stop has cut short, as a system call of the same number. */
#pragma once

#include "runtime/syscalls.h"

#include <sys/uio.h>

struct transfer_piece {
    uint64_t number;
    uint64_t args[SYSCALL_ARGUMENTS];
    struct iovec buffer;
    struct msghdr message;
};

static inline void *transfer_pointer(uint64_t argument)
{
    return (void *)argument; // NOLINT(performance-no-int-to-ptr)
}

static inline struct iovec transfer_next_buffer(const struct iovec *buffers, size_t count,
                                                size_t done)
{
    for (size_t i = 0; i < count; done -= buffers[i++].iov_len)
        if (done < buffers[i].iov_len)
            return (struct iovec){(char *)buffers[i].iov_base + done, buffers[i].iov_len - done};
    return (struct iovec){0};
}

/* Plans the call for the next buffer, which is empty if all is done. It reads the program's
 * vectors, which the kernel has just read too, so it runs in the target. */
static inline void transfer_plan(const struct syscall *call, size_t done,
                                 struct transfer_piece *out)
{
    out->number = call->number;
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        out->args[i] = call->args[i];

    if (call->kind == SYSCALL_WRITEV || call->kind == SYSCALL_READV) {
        out->buffer = transfer_next_buffer(transfer_pointer(call->args[1]), call->args[2], done);
        out->args[1] = (uintptr_t)&out->buffer;
        out->args[2] = 1;
    } else if (call->kind == SYSCALL_SENDMSG || call->kind == SYSCALL_RECVMSG) {
        const struct msghdr *message = transfer_pointer(call->args[1]);
        out->buffer = transfer_next_buffer(message->msg_iov, message->msg_iovlen, done);
        out->message = (struct msghdr){.msg_iov = &out->buffer, .msg_iovlen = 1};
        out->args[1] = (uintptr_t)&out->message;
    } else if (call->kind == SYSCALL_SENDFILE) {
        out->args[3] = out->buffer.iov_len = call->args[3] - MIN(done, call->args[3]);
    } else {
        size_t first = call->kind == SYSCALL_RANDOM ? 0 : 1;
        struct iovec whole = {transfer_pointer(call->args[first]), call->args[first + 1]};
        out->buffer = transfer_next_buffer(&whole, 1, done);
        out->args[first] = (uintptr_t)out->buffer.iov_base;
        out->args[first + 1] = out->buffer.iov_len;
    }
}
