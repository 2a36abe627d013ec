/* After SIGUSR1, one thread is blocked in a write that it cannot be moved out of, and a child of
 * vfork shares the memory. Both last until the run ends. */
#include "hazard.h"

#include <poll.h>

enum {
    SIZE = 4 << 20
};

static int gate[2], channel[2];
static char sent[SIZE], received[SIZE];

static void *run_and_release(void *unused)
{
    hazard_repeat(hazard_idle);
    CHECK(write(gate[1], "!", 1) == 1);
    return unused;
}

static void *write_all(void *unused)
{
    CHECK(write(channel[1], sent, SIZE) == SIZE);
    return unused;
}

static void read_all(void)
{
    for (size_t total = 0; total < SIZE;) {
        ssize_t size = read(channel[0], received, SIZE);
        CHECK(size > 0);
        total += (size_t)size;
    }
}

static void await_signal(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK(sigwait(&set, &signal) == 0);
}

int main(void)
{
    CHECK(pipe(gate) == 0 && pipe(channel) == 0);
    hazard_block(SIGUSR1);
    pthread_t runner = hazard_thread(run_and_release, NULL);
    await_signal(SIGUSR1);

    pthread_t writer = hazard_thread(write_all, NULL);
    CHECK(poll(&(struct pollfd){.fd = channel[0], .events = POLLIN}, 1, -1) == 1);
    pid_t child = vfork();
    if (child == 0) {
        char byte;
        _exit(read(gate[0], &byte, 1) == 1 ? 7 : 1);
    }
    hazard_reap(child, 7);
    read_all();
    hazard_join(writer);
    hazard_join(runner);
    return hazard_passed();
}
