/* signal_storm [any-pc]
 *
 * Timer signals, and numbered ones from another process, each arrive once, in order, with their
 * siginfo. A lost one shows as a hang. The argument lets a handler see any program counter. */
#include "cpu.h"

#include <time.h>

enum {
    VOLLEY = 32,
    TIMER_COOKIE = 0x71e,
};

static volatile sig_atomic_t numbered, ticks;
static bool any_pc;
static pid_t sender;
static int requests[2];
static timer_t timer;

static void on_numbered(int signal, siginfo_t *info, void *context)
{
    CHECK(info->si_signo == signal && info->si_code == SI_QUEUE && info->si_pid == sender);
    CHECK(info->si_value.sival_int == numbered);
    CHECK(any_pc || hazard_is_native(cpu_context_pc(context)));
    numbered++;
}

static void on_tick(int signal, siginfo_t *info, void *context)
{
    CHECK(info->si_signo == signal && info->si_code == SI_TIMER);
    CHECK(info->si_value.sival_int == TIMER_COOKIE);
    CHECK(any_pc || hazard_is_native(cpu_context_pc(context)));
    ticks++;
}

static void send_volleys(void)
{
    char request;
    CHECK(close(requests[1]) == 0);
    for (int number = 0; read(requests[0], &request, 1) == 1;)
        for (int i = 0; i < VOLLEY; i++)
            CHECK(sigqueue(getppid(), SIGRTMIN, (union sigval){.sival_int = number++}) == 0);
    _exit(0);
}

/* The program asks for each signal, so that no slowdown can bury it under them. */
static void weather_volley(void)
{
    static int requested, armed;
    CHECK(write(requests[1], "!", 1) == 1);
    requested += VOLLEY;
    do {
        struct itimerspec soon = {.it_value.tv_nsec = 1000 + armed++ % 50 * 1000};
        CHECK(timer_settime(timer, 0, &soon, NULL) == 0);
        while (ticks < armed)
            hazard_work(1);
    } while (numbered < requested);
    CHECK(numbered == requested && ticks == armed);
}

int main(int argc, char **argv)
{
    any_pc = argc > 1 && strcmp(argv[1], "any-pc") == 0;
    hazard_handle(SIGRTMIN, on_numbered, SA_RESTART);
    hazard_handle(SIGALRM, on_tick, SA_RESTART);
    struct sigevent tick = {.sigev_notify = SIGEV_SIGNAL,
                            .sigev_signo = SIGALRM,
                            .sigev_value.sival_int = TIMER_COOKIE};
    CHECK(timer_create(CLOCK_MONOTONIC, &tick, &timer) == 0 && pipe(requests) == 0);
    if ((sender = fork()) == 0)
        send_volleys();

    hazard_must_trace("on_numbered");
    hazard_must_trace("on_tick");
    hazard_repeat(weather_volley);
    CHECK(close(requests[1]) == 0);
    hazard_reap(sender, 0);
    return hazard_passed();
}
