/* Takes SIGUSR1 only inside the call that its argument names, as the master of nginx does, and
 * writes a line each time that the call returns for it. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static void take(int signal)
{
    (void)signal;
}

static int await_signal(const char *call, int epoll)
{
    sigset_t none;
    struct epoll_event event;
    sigemptyset(&none);
    if (!strcmp(call, "epoll_pwait"))
        return epoll_pwait(epoll, &event, 1, -1, &none);
    return strcmp(call, "ppoll") ? sigsuspend(&none) : ppoll(NULL, 0, NULL, &none);
}

int main(int argc, char **argv)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = take}, NULL);
    int epoll = epoll_create1(0);
    while (argc == 2 && write(STDOUT_FILENO, "\n", 1) == 1)
        if (await_signal(argv[1], epoll) != -1 || errno != EINTR)
            break;
    return 1;
}
