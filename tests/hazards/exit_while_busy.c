/* The process exits while other threads are running, blocked and being born. */
#include "hazard.h"

static void *be_busy(void *unused)
{
    hazard_busy();
    return unused;
}

static void breed(void)
{
    hazard_join(hazard_thread(be_busy, NULL));
}

int main(void)
{
    hazard_forever(hazard_busy);
    hazard_forever(hazard_idle);
    hazard_forever(breed);
    hazard_repeat(hazard_idle);
    return hazard_passed();
}
