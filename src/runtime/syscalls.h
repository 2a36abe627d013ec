/* What perch needs to know about a system call. The runtime and the controller share this. */
#pragma once

#include "base/core.h"

#include <sys/mman.h>
#include <sys/socket.h>

enum syscall_kind {
    SYSCALL_PLAIN,

    /* A ptrace stop makes these fail with EINTR, where most calls restart unseen. */
    SYSCALL_WAIT,
    SYSCALL_EPOLL,   /* (fd, events, count, milliseconds) */
    SYSCALL_RECV,    /* (fd, buffer, size, flags); with MSG_WAITALL it also returns short */
    SYSCALL_RECVMSG, /* (fd, message, flags); likewise */

    /* A ptrace stop also makes these return short. */
    SYSCALL_WRITE,   /* (fd, buffer, size, ...) */
    SYSCALL_WRITEV,  /* (fd, vector, count) */
    SYSCALL_SENDMSG, /* (fd, message, flags) */
    SYSCALL_BATCH,   /* anything else that reports partial progress */

    /* These can change code. All start with (address, size). */
    SYSCALL_MMAP,
    SYSCALL_MPROTECT,
    SYSCALL_MREMAP,
    SYSCALL_UNMAP,

    /* From here on, calls run at their native address with native state. */
    SYSCALL_NATIVE,
    SYSCALL_SHMAT,
    SYSCALL_SIGRETURN,
    SYSCALL_POLICY, /* may change what the thread is allowed to do */
};

enum {
    SYSCALL_NUMBERS = 1024,
    SYSCALL_ARGUMENTS = 6
};

struct syscall {
    uint64_t number;
    enum syscall_kind kind;
    uint64_t args[SYSCALL_ARGUMENTS];
};

static inline enum syscall_kind syscall_kind_in(const uint8_t *kinds, uint64_t number)
{
    return number < SYSCALL_NUMBERS ? (enum syscall_kind)kinds[number] : SYSCALL_NATIVE;
}

static inline bool syscall_may_fail_when_stopped(const struct syscall *call)
{
    return call->kind >= SYSCALL_WAIT && call->kind <= SYSCALL_BATCH;
}

static inline bool syscall_may_return_short(const struct syscall *call)
{
    if (call->kind == SYSCALL_RECV)
        return call->args[3] & MSG_WAITALL;
    if (call->kind == SYSCALL_RECVMSG)
        return call->args[2] & MSG_WAITALL;
    return call->kind >= SYSCALL_WRITE && call->kind <= SYSCALL_BATCH;
}

static inline bool syscall_is_mapping(const struct syscall *call)
{
    return (call->kind >= SYSCALL_MMAP && call->kind <= SYSCALL_UNMAP) ||
           call->kind == SYSCALL_SHMAT;
}

/* Whether the call may make memory executable. */
static inline bool syscall_adds_code(const struct syscall *call)
{
    if (call->kind == SYSCALL_MMAP || call->kind == SYSCALL_MPROTECT)
        return call->args[2] & PROT_EXEC;
    return call->kind == SYSCALL_SHMAT;
}

/* Whether the call may change what is mapped in the range, or how. */
static inline bool syscall_touches(const struct syscall *call, struct range range)
{
    const uint64_t *args = call->args;
    if (!syscall_is_mapping(call) || (call->kind == SYSCALL_MMAP && !(args[3] & MAP_FIXED)))
        return false;
    if (call->kind == SYSCALL_SHMAT)
        return true;
    if (call->kind == SYSCALL_MREMAP && (args[3] & MREMAP_FIXED) &&
        range_overlaps(range, (struct range){args[4], args[4] + args[2]}))
        return true;
    return range_overlaps(range, (struct range){args[0], args[0] + args[1]});
}
