/* spin [THREAD_NAME]: something to attach to. Two threads work until standard input ends,
 * with a handler, an ignored signal, a blocked one and a pending one. */
#include "check.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

static void on_signal(int signal)
{
    _exit(signal);
}

OPAQUE static unsigned digit_sum(unsigned number)
{
    return number == 0 ? 0 : number % 10 + digit_sum(number / 10);
}

static void *spin(void *unused)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int ready;
    while ((ready = poll(&input, 1, 1)) == 0)
        for (unsigned number = 0; number < 5000; number++)
            CHECK(digit_sum(number) % 9 == number % 9);
    CHECK(ready == 1);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        CHECK(prctl(PR_SET_NAME, argv[1]) == 0);
    signal(SIGUSR1, on_signal);
    signal(SIGUSR2, on_signal);
    signal(SIGPIPE, SIG_IGN);

    pthread_t other;
    CHECK(pthread_create(&other, NULL, spin, NULL) == 0);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    CHECK(sigprocmask(SIG_BLOCK, &blocked, NULL) == 0);
    raise(SIGUSR2);

    CHECK(puts("ready") >= 0 && fflush(stdout) == 0);
    spin(NULL);
    CHECK(pthread_join(other, NULL) == 0);
    return 0;
}
