#include "base/thread.h"

#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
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

/* glibc has no wrapper for this call. The threads that this one starts do not inherit it. */
static bool schedule_as(uint32_t policy, int32_t nice, uint64_t slice)
{
    struct {
        uint32_t size;
        uint32_t policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime;
        uint64_t deadline;
        uint64_t period;
    } wish = {.size = sizeof wish,
              .policy = policy,
              .flags = SCHED_FLAG_RESET_ON_FORK,
              .nice = nice,
              .runtime = slice};
    return !syscall(SYS_sched_setattr, 0, &wish, 0);
}

/* Since Linux 6.12, a thread that asks for a short slice displaces those with longer ones. */
void thread_hurry(bool raise_priority)
{
    const int32_t highest_priority = -20;
    const uint64_t slice = 100 * MICROSECOND;
    int32_t nice = getpriority(PRIO_PROCESS, 0);
    if (sched_getscheduler(0) != SCHED_OTHER)
        return;
    if (!raise_priority || nice > 0 || !schedule_as(SCHED_OTHER, highest_priority, slice))
        schedule_as(SCHED_OTHER, nice, slice);
}

void thread_give_way(void)
{
    if (sched_getscheduler(0) == SCHED_OTHER)
        schedule_as(SCHED_BATCH, getpriority(PRIO_PROCESS, 0), 6 * MILLISECOND);
}

/* The fourth field counts the machine's threads that can run now. */
bool thread_has_spare_cpu(void)
{
    cpu_set_t allowed;
    AUTO(fd_drop) int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    AUTO(mem_drop) char *text = fd < 0 ? NULL : file_read_text(fd, NULL);
    const char *field = text ? strchr(text, '/') : NULL;
    if (!field || sched_getaffinity(0, sizeof allowed, &allowed))
        return false;
    while (field > text && field[-1] != ' ')
        field--;
    return MAX(strtol(field, NULL, 10), 2) <= CPU_COUNT(&allowed);
}
