/* A thread for which reading the time-stamp counter is a fault, as it is for timestamps. */
#include "hazard.h"

#include <sys/prctl.h>

static void work_without_counter(void)
{
    CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    hazard_work(3);
    CHECK(prctl(PR_SET_TSC, PR_TSC_ENABLE) == 0);
    hazard_idle();
}

int main(void)
{
    hazard_spawn(work_without_counter);
    hazard_must_trace("hazard_work");
    hazard_repeat(hazard_busy);
    return hazard_passed();
}
