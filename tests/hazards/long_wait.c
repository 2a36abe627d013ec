/* Timed waits that span many windows end neither early nor never. */
#include "hazard.h"
#include "waits.h"

int main(void)
{
    waits_start(100);
    hazard_repeat(hazard_idle);
    return hazard_passed();
}
