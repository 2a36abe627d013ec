/* The kernel drops an ignored signal, unless the thread is traced: then it ends the wait. */
#include "hazard.h"
#include "waits.h"

static void send_ignored_signals(void)
{
    waits_signal_all(SIGUSR1);
    waits_signal_all(SIGWINCH);
    hazard_sleep(45000);
}

int main(void)
{
    signal(SIGUSR1, SIG_IGN);
    waits_start(30);
    hazard_repeat(send_ignored_signals);
    return hazard_passed();
}
