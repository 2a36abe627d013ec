/* Signals that a thread sends itself: nested, on another stack, held back, ignored, and with a
 * handler that never returns. */
#include "check.h"

#include <setjmp.h>
#include <signal.h>

static volatile sig_atomic_t handled;
static sigjmp_buf escape;

static void on_signal(int signal)
{
    handled++;
    if (signal == SIGUSR2)
        raise(SIGUSR1);
    if (signal == SIGALRM)
        siglongjmp(escape, 1);
}

static void handle(int signal, int flags)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = flags};
    CHECK(sigaction(signal, &action, NULL) == 0);
}

/* The kernel builds both frames before either handler runs. */
static void raise_two_at_once(void)
{
    sigset_t both;
    sigemptyset(&both);
    sigaddset(&both, SIGUSR1);
    sigaddset(&both, SIGHUP);
    sigprocmask(SIG_BLOCK, &both, NULL);
    raise(SIGUSR1);
    raise(SIGHUP);
    sigprocmask(SIG_UNBLOCK, &both, NULL);
}

int main(void)
{
    static char stack[1 << 16];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    handle(SIGHUP, 0);
    handle(SIGUSR1, 0);
    handle(SIGUSR2, SA_ONSTACK);
    handle(SIGALRM, 0);

    raise(SIGUSR1);
    CHECK(handled == 1);
    raise(SIGUSR2);
    CHECK(handled == 3);
    raise_two_at_once();
    CHECK(handled == 5);
    raise(SIGWINCH);
    if (sigsetjmp(escape, 1) == 0)
        raise(SIGALRM);
    CHECK(handled == 6);
    return 0;
}
