/* A child's exit is a signal that only a traced thread gets. It must not cut sendfile short. */
#include "hazard.h"

#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

enum {
    PIECE = 1 << 16,
    WHOLE = 16 * PIECE,
    PAUSE_MICROSECONDS = 1000,
};

static unsigned char message[WHOLE];
static int file, sockets[2];

static void *drain_slowly(void *unused)
{
    static unsigned char piece[PIECE];
    for (size_t done = 0;;) {
        size_t left = WHOLE - done;
        ssize_t size = read(sockets[1], piece, left < PIECE ? left : PIECE);
        CHECK(size > 0 && memcmp(piece, message + done, (size_t)size) == 0);
        done = (done + (size_t)size) % WHOLE;
        hazard_sleep(PAUSE_MICROSECONDS);
    }
    return unused;
}

static void send_while_child_exits(void)
{
    pid_t child = fork();
    if (child == 0) {
        hazard_sleep(4 * PAUSE_MICROSECONDS);
        _exit(0);
    }
    off_t offset = 0;
    CHECK(sendfile(sockets[0], file, &offset, WHOLE) == WHOLE && offset == WHOLE);
    hazard_reap(child, 0);
}

int main(void)
{
    for (size_t i = 0; i < WHOLE; i++)
        message[i] = (unsigned char)(i % 251);
    file = memfd_create("message", 0);
    CHECK(write(file, message, WHOLE) == WHOLE);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    hazard_thread(drain_slowly, NULL);
    hazard_repeat(send_while_child_exits);
    return hazard_passed();
}
