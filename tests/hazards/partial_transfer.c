/* A ptrace stop makes a half-done write or MSG_WAITALL read return short. */
#include "hazard.h"

#include <sys/socket.h>

enum {
    PIECE = 1 << 15,
    WHOLE = 16 * PIECE,
    PAUSE_MICROSECONDS = 2000,
};

static unsigned char message[WHOLE];
static int pipe_ends[2], sockets[2];

static void *drain_slowly(void *unused)
{
    static unsigned char piece[PIECE];
    for (size_t done = 0;;) {
        size_t left = WHOLE - done;
        ssize_t size = read(pipe_ends[0], piece, left < PIECE ? left : PIECE);
        CHECK(size > 0 && memcmp(piece, message + done, (size_t)size) == 0);
        done = (done + (size_t)size) % WHOLE;
        hazard_sleep(PAUSE_MICROSECONDS);
    }
    return unused;
}

static void *feed_slowly(void *unused)
{
    for (size_t done = 0;; done = (done + PIECE) % WHOLE) {
        CHECK(write(sockets[1], message + done, PIECE) == PIECE);
        hazard_sleep(PAUSE_MICROSECONDS);
    }
    return unused;
}

static void write_whole(void)
{
    CHECK(write(pipe_ends[1], message, WHOLE) == WHOLE);
}

static void receive_whole(void)
{
    static unsigned char received[WHOLE];
    CHECK(recv(sockets[0], received, WHOLE, MSG_WAITALL) == WHOLE);
    CHECK(memcmp(received, message, WHOLE) == 0);
}

int main(void)
{
    for (size_t i = 0; i < WHOLE; i++)
        message[i] = (unsigned char)(i % 251);
    CHECK(pipe(pipe_ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    hazard_thread(drain_slowly, NULL);
    hazard_thread(feed_slowly, NULL);
    hazard_spawn(write_whole);
    hazard_spawn(receive_whole);
    hazard_repeat(hazard_idle);
    return hazard_passed();
}
