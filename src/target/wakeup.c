#include "target/wakeup.h"

#include "base/clock.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct runtime_board own_board;
static struct runtime_board *_Atomic board = &own_board;
static atomic_bool tracee_news;
static atomic_uint end_requests;

static void on_signal(int number)
{
    if (number == SIGCHLD)
        tracee_news = true;
    else
        end_requests++;
    board->bell++;
}

static void wake_on(int number)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigset_t set;
    sigfillset(&action.sa_mask);
    sigaction(number, &action, NULL);
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

void wakeup_on_tracee_news(void)
{
    wake_on(SIGCHLD);
}

void wakeup_on_end_requests(void)
{
    wake_on(SIGINT);
    wake_on(SIGTERM);
    wake_on(SIGHUP);
}

void wakeup_listen_to(struct runtime_board *shared)
{
    board = shared ? shared : &own_board;
}

uint32_t wakeup_ticket(void)
{
    return board->bell;
}

void wakeup_wait(uint32_t ticket, uint64_t deadline)
{
    struct timespec until = clock_timespec(deadline);
    board->asleep = true;
    syscall(SYS_futex, &board->bell, FUTEX_WAIT_BITSET, ticket, &until, NULL,
            FUTEX_BITSET_MATCH_ANY);
    board->asleep = false;
}

bool wakeup_take_tracee_news(void)
{
    return atomic_exchange(&tracee_news, false);
}

void wakeup_repeat_tracee_news(void)
{
    tracee_news = true;
    board->bell++;
}

unsigned wakeup_end_requests(void)
{
    return end_requests;
}
