#include "control/datagram.h"

#include <string.h>

struct datagram_address datagram_address(const char *name)
{
    struct datagram_address address = {.name.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof address.name.sun_path - 1);
    memcpy(address.name.sun_path + 1, name, length);
    address.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + (length ? 1 + length : 0));
    return address;
}

int datagram_open(const char *name)
{
    struct datagram_address address = datagram_address(name);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) ||
                    bind(fd, (const struct sockaddr *)&address.name, address.size)))
        fd_drop(&fd);
    return fd;
}

bool datagram_send(int socket, const struct datagram_address *to, const void *data, size_t size)
{
    return sendto(socket, data, size, MSG_NOSIGNAL, (const struct sockaddr *)&to->name, to->size) ==
           (ssize_t)size;
}

/* There is room for the credentials alone, so the kernel drops any descriptors that were sent. */
ssize_t datagram_receive(int socket, void *out, size_t size, struct datagram_sender *from)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof from->identity)];
    struct msghdr message = {
        .msg_name = &from->address.name,
        .msg_namelen = sizeof from->address.name,
        .msg_iov = &(struct iovec){out, size},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    ssize_t received = recvmsg(socket, &message, MSG_TRUNC | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = received < 0 ? NULL : CMSG_FIRSTHDR(&message);
    if (!header || header->cmsg_type != SCM_CREDENTIALS)
        return -1;
    memcpy(&from->identity, CMSG_DATA(header), sizeof from->identity);
    from->address.size = message.msg_namelen;
    return received;
}
