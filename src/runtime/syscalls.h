/* What perch needs to know about a system call. The runtime and the controller share this. */
#pragma once

#include "base/core.h"

#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* What a kind of call has in common with others. */
enum syscall_trait {
    TRAIT_FAILS_WHEN_STOPPED = 1 << 4, /* with EINTR, where most calls restart unseen */
    TRAIT_BLOCKS_HALF_DONE = 1 << 5,   /* and a stop then makes it return short */
    TRAIT_MAPS = 1 << 6,               /* so it can change code */
    TRAIT_NATIVE = 1 << 7,             /* it runs at its own address, with native state */
};

enum syscall_kind {
    SYSCALL_PLAIN,
    SYSCALL_ROUTINE, /* frequent, and known to leave the table of descriptors alone */

    SYSCALL_OPEN,    /* (path, flags) */
    SYSCALL_OPENAT,  /* (folder, path, flags) */
    SYSCALL_OPENAT2, /* (folder, path, how) */
    SYSCALL_WAIT = TRAIT_FAILS_WHEN_STOPPED,
    SYSCALL_EPOLL,   /* (fd, events, count, milliseconds) */
    SYSCALL_READ,    /* (fd, buffer, size); a stop cuts it short on /dev/zero and its like */
    SYSCALL_READV,   /* (fd, vector, count); likewise */
    SYSCALL_RANDOM,  /* (buffer, size); likewise */
    SYSCALL_RECV,    /* (fd, buffer, size, flags); blocks half done with MSG_WAITALL */
    SYSCALL_RECVMSG, /* (fd, message, flags); likewise */

    SYSCALL_WRITE = TRAIT_FAILS_WHEN_STOPPED | TRAIT_BLOCKS_HALF_DONE, /* (fd, buffer, size) */
    SYSCALL_WRITEV,                                                    /* (fd, vector, count) */
    SYSCALL_SENDMSG,                                                   /* (fd, message, flags) */
    SYSCALL_SENDFILE, /* (fd, source, offset, size) */
    SYSCALL_BATCH,    /* anything else that reports partial progress */

    SYSCALL_MMAP = TRAIT_MAPS, /* these four start with (address, size) */
    SYSCALL_MPROTECT,
    SYSCALL_MREMAP,
    SYSCALL_UNMAP,
    SYSCALL_SHMAT = TRAIT_MAPS | TRAIT_NATIVE,

    SYSCALL_NATIVE = TRAIT_NATIVE,
    SYSCALL_SIGRETURN,
    SYSCALL_POLICY, /* may change which calls the thread can make */
    SYSCALL_LIMIT,  /* may change what the cache costs against a resource limit */
    SYSCALL_RIGHTS, /* may change with whom the process can share a cache */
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
    return call->kind & TRAIT_FAILS_WHEN_STOPPED;
}

static inline bool syscall_may_return_short(const struct syscall *call)
{
    if (call->kind == SYSCALL_RECV)
        return call->args[3] & MSG_WAITALL;
    if (call->kind == SYSCALL_RECVMSG)
        return call->args[2] & MSG_WAITALL;
    return call->kind & TRAIT_BLOCKS_HALF_DONE;
}

/* Whether a wait is known to have no timeout, so that starting it over cannot show. */
static inline bool syscall_waits_for_ever(const struct syscall *call)
{
    const uint64_t *args = call->args;
    if (call->kind == SYSCALL_EPOLL)
        return (int)args[3] < 0;
    return (call->number == SYS_rt_sigtimedwait && !args[2]) ||
           (call->number == SYS_io_getevents && !args[4]) ||
           (call->number == SYS_io_uring_enter && !(args[3] & IORING_ENTER_EXT_ARG));
}

/* Whether the call can neither see nor disturb a descriptor or a mapping that is being set up. */
static inline bool syscall_is_routine(const struct syscall *call)
{
    enum syscall_kind kind = call->kind;
    return kind == SYSCALL_ROUTINE || kind == SYSCALL_EPOLL || kind == SYSCALL_READ ||
           kind == SYSCALL_READV || kind == SYSCALL_RECV || kind == SYSCALL_WRITE ||
           kind == SYSCALL_WRITEV;
}

static inline bool syscall_writes_to_file(const struct syscall *call)
{
    uint64_t number = call->number;
    return number == SYS_write || number == SYS_writev || number == SYS_pwrite64 ||
           number == SYS_pwritev || number == SYS_pwritev2;
}

/* The address of the path that the call may open for writing, or 0. */
static inline uint64_t syscall_opens_for_writing(const struct syscall *call)
{
    const uint64_t access_mode = 3;
    if (call->kind == SYSCALL_OPEN)
        return call->args[1] & access_mode ? call->args[0] : 0;
    if (call->kind == SYSCALL_OPENAT)
        return call->args[2] & access_mode ? call->args[1] : 0;
    return call->kind == SYSCALL_OPENAT2 ? call->args[1] : 0;
}

static inline bool syscall_is_mapping(const struct syscall *call)
{
    return call->kind & TRAIT_MAPS;
}

static inline bool syscall_runs_natively(const struct syscall *call)
{
    return call->kind & TRAIT_NATIVE;
}

/* Whether the call may make memory executable, or open a way to write to a file of code. */
static inline bool syscall_adds_code(const struct syscall *call)
{
    if (call->kind == SYSCALL_MMAP && (call->args[3] & (MAP_SHARED | MAP_ANONYMOUS)) == MAP_SHARED)
        return call->args[2] & (PROT_EXEC | PROT_WRITE);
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
