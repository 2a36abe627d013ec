/* A signal with a handler still ends a wait with EINTR, once. These waits unblock the signal
 * themselves, so it cannot slip in before them, and they must put the mask back. */
#include "hazard.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>

static volatile sig_atomic_t handled;
static sigset_t nothing;
static sem_t waiting;
static pthread_t waiter;
static int epoll;

static void on_signal(int signal, siginfo_t *info, void *context)
{
    CHECK(info->si_code == SI_TKILL);
    CHECK(sigismember(&((ucontext_t *)context)->uc_sigmask, signal));
    handled++;
}

static void *send_signals(void *unused)
{
    for (unsigned sent = 0; sem_wait(&waiting) == 0; sent++) {
        hazard_sleep(sent % 7 * 1000);
        CHECK(pthread_kill(waiter, SIGUSR1) == 0);
    }
    return unused;
}

#define CHECK_INTERRUPTED(wait)                                \
    do {                                                       \
        handled = 0;                                           \
        CHECK(sem_post(&waiting) == 0);                        \
        CHECK((wait) == -1 && errno == EINTR && handled == 1); \
    } while (0)

static void wait_in_each_way(void)
{
    struct epoll_event event;
    CHECK_INTERRUPTED(epoll_pwait(epoll, &event, 1, -1, &nothing));
    CHECK_INTERRUPTED(epoll_pwait(epoll, &event, 1, 1000000, &nothing));
    CHECK_INTERRUPTED(ppoll(NULL, 0, NULL, &nothing));
    CHECK_INTERRUPTED(sigsuspend(&nothing));
}

int main(void)
{
    sigemptyset(&nothing);
    CHECK((epoll = epoll_create1(0)) >= 0 && sem_init(&waiting, 0, 0) == 0);
    hazard_handle(SIGUSR1, on_signal, SA_RESTART);
    hazard_block(SIGUSR1);
    waiter = pthread_self();
    hazard_thread(send_signals, NULL);
    hazard_must_trace("on_signal");
    hazard_repeat(wait_in_each_way);
    return hazard_passed();
}
