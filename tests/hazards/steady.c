/* An ordinary program with two threads. The hazard is how it is linked, or what is done to it. */
#include "hazard.h"

int main(void)
{
    hazard_must_trace_threads(2);
    hazard_spawn(hazard_idle);
    hazard_repeat(hazard_busy);
    return hazard_passed();
}
