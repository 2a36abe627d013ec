/* The process may not make memory executable. */
#include "hazard.h"

#include <sys/prctl.h>

#ifndef PR_SET_MDWE
#define PR_SET_MDWE 65
#define PR_MDWE_REFUSE_EXEC_GAIN 1
#endif

int main(void)
{
    CHECK(prctl(PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0) == 0); /* since Linux 6.3 */
    hazard_may_refuse();
    hazard_repeat(hazard_busy);
    return hazard_passed();
}
