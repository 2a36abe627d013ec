/* The memory that a system call may have written. The runtime and the controller share this. */
#pragma once

#include "runtime/syscalls.h"

#include <sys/uio.h>

struct written_search {
    bool (*read)(void *context, addr_t address, void *out, size_t size);
    bool (*is_found)(void *context, struct range written);
    void *context;
};

/* These write later, or where no short look at their arguments shows. */
static inline bool syscall_may_write_anywhere(const struct syscall *call, int64_t result)
{
    uint64_t number = call->number;
    return result >= 0 && (number == SYS_io_uring_enter || number == SYS_io_uring_setup ||
                           number == SYS_io_submit || number == SYS_process_vm_readv ||
                           number == SYS_process_vm_writev || number == SYS_process_madvise ||
                           number == SYS_vmsplice);
}

/* This and the following are inlined, so that the runtime needs no pointers to functions. */
#define WRITTEN_INLINE __attribute__((always_inline)) static inline

WRITTEN_INLINE bool written_at(struct written_search search, addr_t start, uint64_t size)
{
    const addr_t lowest_pointer = KIB(4);
    return start >= lowest_pointer &&
           search.is_found(search.context, (struct range){start, start + size});
}

WRITTEN_INLINE bool written_in_vector(struct written_search search, addr_t vector, uint64_t count,
                                      uint64_t size)
{
    struct iovec buffer;
    for (; count-- && size && search.read(search.context, vector, &buffer, sizeof buffer);
         vector += sizeof buffer) {
        if (written_at(search, (uintptr_t)buffer.iov_base, MIN(size, buffer.iov_len)))
            return true;
        size -= MIN(size, buffer.iov_len);
    }
    return false;
}

WRITTEN_INLINE bool written_in_message(struct written_search search, addr_t address, uint64_t size)
{
    struct msghdr message;
    return search.read(search.context, address, &message, sizeof message) &&
           (written_at(search, (uintptr_t)message.msg_name, message.msg_namelen) ||
            written_at(search, (uintptr_t)message.msg_control, message.msg_controllen) ||
            written_in_vector(search, (uintptr_t)message.msg_iov, message.msg_iovlen, size));
}

/* Any argument may point to a structure, or to a buffer if the next is a size that the result fits.
 */
WRITTEN_INLINE bool written_by_any_call(struct written_search search, const struct syscall *call,
                                        uint64_t done)
{
    const uint64_t largest_structure = KIB(4);
    for (size_t i = 0; i + 1 < SYSCALL_ARGUMENTS; i++) {
        bool is_buffer = call->kind != SYSCALL_ROUTINE && done <= call->args[i + 1];
        if (written_at(search, call->args[i], largest_structure + (is_buffer ? done : 0)))
            return true;
    }
    return false;
}

/* Shows the ranges that the call may have written, until one is found. Of a call that is not known
 * here, it misses the rest of a larger structure, and what that points to. */
WRITTEN_INLINE bool written_by(struct written_search search, const struct syscall *call,
                               int64_t result)
{
    const uint64_t largest_event = 16;
    const uint64_t *args = call->args;
    uint64_t done = result > 0 && result <= INT32_MAX ? (uint64_t)result : 0;
    if (call->number == SYS_recvmmsg)
        for (uint64_t i = 0; i < done; i++)
            if (written_in_message(search, args[1] + i * sizeof(struct mmsghdr), INT32_MAX))
                return true;
    switch (call->kind) {
    case SYSCALL_WRITE:
    case SYSCALL_WRITEV:
    case SYSCALL_SENDMSG:
        return false;
    case SYSCALL_READ:
        return written_at(search, args[1], done);
    case SYSCALL_EPOLL:
        return written_at(search, args[1], done * largest_event);
    case SYSCALL_READV:
        return written_in_vector(search, args[1], args[2], done);
    case SYSCALL_RECVMSG:
        return result >= 0 && written_in_message(search, args[1], done);
    default:
        return !syscall_is_mapping(call) && written_by_any_call(search, call, done);
    }
}
