#include "target/handover.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct envelope {
    int32_t sockets[2]; /* equal until they are made; then -1 for one that is closed */
    struct msghdr message;
    struct iovec vector;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

_Static_assert(sizeof(struct envelope) <= HANDOVER_SIZE, "it must fit");

static void *pointer_to(addr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

/* Makes an envelope ready to lie at the address. */
static void address_envelope(struct envelope *envelope, addr_t at)
{
    envelope->vector = (struct iovec){pointer_to(at + offsetof(struct envelope, byte)), 1};
    envelope->message = (struct msghdr){
        .msg_iov = pointer_to(at + offsetof(struct envelope, vector)),
        .msg_iovlen = 1,
        .msg_control = pointer_to(at + offsetof(struct envelope, control)),
        .msg_controllen = sizeof envelope->control,
    };
}

static int socket_option(int fd, int name)
{
    int value = -1;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

/* A copy of the target's descriptor, if that is such a socket as a handover makes; else -1. */
static int borrow_socket(const struct process *process, int32_t remote)
{
    int fd = process_copy_descriptor(process, remote);
    struct ucred peer = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    if (peer.pid != process->pid || socket_option(fd, SO_DOMAIN) != AF_UNIX ||
        socket_option(fd, SO_TYPE) != SOCK_SEQPACKET)
        fd_drop(&fd);
    return fd;
}

static struct error *send_into(const struct process *process, int32_t remote, int fd)
{
    AUTO(fd_drop) int socket = borrow_socket(process, remote);
    struct envelope envelope = {0};
    struct cmsghdr header = {
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    address_envelope(&envelope, (uintptr_t)&envelope);
    memcpy(envelope.control, &header, sizeof header);
    memcpy(envelope.control + CMSG_LEN(0), &fd, sizeof fd);
    if (socket < 0 || sendmsg(socket, &envelope.message, MSG_DONTWAIT | MSG_NOSIGNAL) != 1)
        return advise(fail_errno("cannot send a descriptor to pid %d", process->pid),
                      "if its main thread has ended, that needs Linux 6.9");
    return NULL;
}

static struct error *receive_from(struct injection *injection, int32_t socket, addr_t memory,
                                  int64_t *remote)
{
    struct envelope envelope;
    struct syscall call = {.number = SYS_recvmsg,
                           .args = {(uint64_t)socket, memory + offsetof(struct envelope, message),
                                    MSG_DONTWAIT | MSG_CMSG_CLOEXEC}};
    TRY(inject_call(injection, "receive a descriptor", &call, NULL));
    if (!process_read(injection->process, memory, &envelope, sizeof envelope) ||
        envelope.message.msg_controllen != sizeof envelope.control)
        return fail("pid %d did not get a descriptor", injection->process->pid);
    int fd;
    memcpy(&fd, envelope.control + CMSG_LEN(0), sizeof fd);
    *remote = fd;
    return NULL;
}

static void close_socket(struct injection *injection, addr_t memory, const int32_t sockets[2],
                         size_t which)
{
    const int32_t closed = -1;
    struct syscall call = {.number = SYS_close, .args = {(uint64_t)sockets[which]}};
    if (succeeded(inject_call(injection, "close a socket", &call, NULL)))
        process_write(injection->process, memory + which * sizeof closed, &closed, sizeof closed);
}

struct error *handover_descriptor(struct injection *injection, addr_t memory, int fd,
                                  int64_t *remote)
{
    const struct process *process = injection->process;
    struct envelope envelope = {0};
    address_envelope(&envelope, memory);
    if (!process_write(process, memory, &envelope, sizeof envelope))
        return fail_errno("cannot write to the memory of pid %d", process->pid);
    struct syscall call = {.number = SYS_socketpair,
                           .args = {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, memory}};
    TRY(inject_call(injection, "make a pair of sockets", &call, NULL));
    if (!process_read(process, memory, envelope.sockets, sizeof envelope.sockets))
        return fail_errno("cannot read the memory of pid %d", process->pid);

    struct error *error = send_into(process, envelope.sockets[1], fd);
    close_socket(injection, memory, envelope.sockets, 1);
    if (!error)
        error = receive_from(injection, envelope.sockets[0], memory, remote);
    close_socket(injection, memory, envelope.sockets, 0);
    return error;
}

size_t handover_leftovers(const struct process *process, addr_t memory, int32_t out[2])
{
    int32_t sockets[2];
    size_t count = 0;
    if (!process_read(process, memory, sockets, sizeof sockets) || sockets[0] == sockets[1])
        return 0;
    for (size_t i = 0; i < COUNT_OF(sockets); i++) {
        AUTO(fd_drop) int socket = borrow_socket(process, sockets[i]);
        if (socket >= 0)
            out[count++] = sockets[i];
    }
    return count;
}
