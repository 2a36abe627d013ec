/* With every signal blocked and a thread in sigwait, threads are traced all the same, and no
 * mask changes and no stray signal appears. */
#include "hazard.h"

#include <semaphore.h>

static sigset_t everything, mask;
static sem_t received;

static void check_mask(void)
{
    sigset_t now;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &now) == 0);
    for (int signal = 1; signal < NSIG; signal++)
        CHECK(sigismember(&now, signal) == sigismember(&mask, signal));
}

static void *in_sigwait(void *unused)
{
    for (;;) {
        CHECK(sigwaitinfo(&everything, NULL) == SIGUSR1);
        check_mask();
        CHECK(sem_post(&received) == 0);
    }
    return unused;
}

static void send_one(void)
{
    hazard_busy();
    CHECK(kill(getpid(), SIGUSR1) == 0 && sem_wait(&received) == 0);
    check_mask();
}

int main(void)
{
    sigfillset(&everything);
    CHECK(pthread_sigmask(SIG_SETMASK, &everything, NULL) == 0);
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sem_init(&received, 0, 0) == 0);
    hazard_thread(in_sigwait, NULL);
    hazard_must_trace("in_sigwait");
    hazard_must_trace("hazard_work");
    hazard_repeat(send_one);
    return hazard_passed();
}
