#include "base/thread.h"

#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int thread_start_without_signals(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return problem;
}

void thread_unblock(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

void thread_hurry(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } wish = {.size = sizeof wish};
    const char *m = getenv("HURRY");
    if (!m)
        return;
    if (strchr(m, 's'))
        wish.runtime = 100000;
    if (strchr(m, 'n'))
        wish.nice = -20;
    if (strchr(m, 'f'))
        wish.policy = SCHED_RR, wish.priority = 1;
    syscall(SYS_sched_setattr, 0, &wish, 0);
}
