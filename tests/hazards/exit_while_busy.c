/* The process exits while other threads are running, blocked and being born. */
#include "hazard.h"

static void *be_busy(void *unused)
{
    hazard_busy();
    return unused;
}

static void *repeat_forever(void *round)
{
    for (;;)
        ((void (*)(void))round)();
    return NULL;
}

static void breed(void)
{
    hazard_join(hazard_thread(be_busy, NULL));
}

int main(void)
{
    hazard_thread(repeat_forever, (void *)hazard_busy);
    hazard_thread(repeat_forever, (void *)hazard_idle);
    hazard_thread(repeat_forever, (void *)breed);
    hazard_repeat(hazard_idle);
    return hazard_passed();
}
