#include "target/wakeup.h"

#include "base/clock.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RELAY_SIGNAL SIGUSR1

/* The tracing thread can wait on only one bell. Each other has a thread that passes it on. */
struct listener {
    struct runtime_board *board; /* a relay has a mapping of its own */
    pid_t tracer;
    atomic_bool is_dismissed;
    atomic_int users;
};

static struct runtime_board own_board;
static struct runtime_board *_Atomic board = &own_board;
static atomic_bool tracee_news;
static atomic_uint end_requests;

/* The senders of the last few SIGCHLDs. */
static _Atomic pid_t hints[64];
static atomic_uint hints_given;
static unsigned hints_taken;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (number == SIGCHLD) {
        hints[hints_given++ % COUNT_OF(hints)] = info->si_pid;
        tracee_news = true;
    } else if (number != RELAY_SIGNAL) {
        end_requests++;
    }
    board->bell++;
}

static void wake_on(int number)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_RESTART | SA_SIGINFO};
    sigfillset(&action.sa_mask);
    sigaction(number, &action, NULL);
    thread_unblock(number);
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

void wakeup_on_nudges(void)
{
    wake_on(RELAY_SIGNAL);
}

void wakeup_nudge(pid_t tracer)
{
    tgkill(getpid(), tracer, RELAY_SIGNAL);
}

static void wait_for_bell(struct runtime_board *on, uint32_t ticket, uint64_t deadline)
{
    struct timespec until = clock_timespec(deadline);
    on->asleep = true;
    syscall(SYS_futex, &on->bell, FUTEX_WAIT_BITSET, ticket, &until, NULL, FUTEX_BITSET_MATCH_ANY);
    on->asleep = false;
}

static void release_relay(struct listener *listener)
{
    if (--listener->users)
        return;
    munmap(listener->board, BOARD_SIZE);
    free(listener);
}

/* The target can write to the bell, so no wait for it is for ever. */
static void *relay(void *argument)
{
    struct listener *listener = argument;
    thread_hurry(false);
    for (uint32_t heard = 0; !listener->is_dismissed;) {
        wait_for_bell(listener->board, heard, clock_now() + SECOND);
        uint32_t bell = listener->board->bell;
        if (bell != heard && !listener->is_dismissed)
            wakeup_nudge(listener->tracer);
        heard = bell;
    }
    release_relay(listener);
    return NULL;
}

static struct error *start_relay(struct listener *listener)
{
    pthread_t thread;
    wakeup_on_nudges();
    listener->tracer = gettid();
    listener->users = 2;
    listener->board = mremap(listener->board, 0, BOARD_SIZE, MREMAP_MAYMOVE);
    if (listener->board == MAP_FAILED)
        return advise(fail_errno("cannot map the cache"), "check `ulimit -v`");
    int problem = thread_start_without_signals(&thread, relay, listener);
    if (!problem) {
        pthread_detach(thread);
        return NULL;
    }
    munmap(listener->board, BOARD_SIZE);
    errno = problem;
    return advise(fail_errno("cannot start a thread"), "raise the limit on processes (ulimit -u)");
}

struct error *wakeup_listen(struct runtime_board *shared, struct listener **out)
{
    AUTO(mem_drop) struct listener *listener = NEW(struct listener);
    listener->board = shared;
    if (board == &own_board)
        board = shared;
    else
        TRY(start_relay(listener));
    wakeup_repeat_tracee_news();
    *out = TAKE(listener);
    return NULL;
}

void wakeup_dismiss(struct listener *listener)
{
    if (!listener)
        return;
    if (listener->board == board) {
        board = &own_board;
        wakeup_repeat_tracee_news();
        free(listener);
        return;
    }
    listener->is_dismissed = true;
    listener->board->bell++;
    syscall(SYS_futex, &listener->board->bell, FUTEX_WAKE, 1);
    release_relay(listener);
}

uint32_t wakeup_ticket(void)
{
    return board->bell;
}

/* How long the calling thread has waited for a CPU since it last asked; 0 if that is unknown. */
static uint64_t time_in_run_queue(void)
{
    static _Thread_local int file;
    static _Thread_local uint64_t total;
    char text[64] = {0};
    if (!file)
        file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    const char *second = pread(file, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    uint64_t before = total;
    total = second ? strtoull(second, NULL, 10) : before;
    return total - before;
}

uint64_t wakeup_wait(uint32_t ticket, uint64_t deadline)
{
    const uint64_t negligible = 50 * MICROSECOND;
    uint64_t start = clock_now();
    wait_for_bell(board, ticket, deadline);
    uint64_t end = clock_now();
    return end - start < negligible ? start : end - MIN(end - start, time_in_run_queue());
}

bool wakeup_take_tracee_news(void)
{
    return atomic_exchange(&tracee_news, false);
}

pid_t wakeup_take_hint(void)
{
    unsigned given = hints_given;
    hints_taken = given - MIN(given - hints_taken, (unsigned)COUNT_OF(hints));
    return hints_taken == given ? 0 : hints[hints_taken++ % COUNT_OF(hints)];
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
