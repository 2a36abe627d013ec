/* Messages between local processes, each with its sender as the kernel knows it. */
#pragma once

#include "base/core.h"

#include <sys/socket.h>
#include <sys/un.h>

struct datagram_address {
    struct sockaddr_un name;
    socklen_t size;
};

struct datagram_sender {
    struct ucred identity;
    struct datagram_address address;
};

/* A name in the abstract namespace. With "", datagram_open has the kernel choose one. */
struct datagram_address datagram_address(const char *name);

/* A socket that never blocks; or -1, with errno. */
int datagram_open(const char *name);

bool datagram_send(int socket, const struct datagram_address *to, const void *data, size_t size);

/* Returns the message's whole size, of which no more than `size` is stored; or -1. */
ssize_t datagram_receive(int socket, void *out, size_t size, struct datagram_sender *from);
