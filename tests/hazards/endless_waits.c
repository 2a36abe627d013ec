/* Every kind of timed wait, none of which ends before the program does. */
#include "hazard.h"
#include "waits.h"

int main(void)
{
    waits_start_endless();
    hazard_repeat(hazard_idle);
    return hazard_passed();
}
