/* Code in pages where an indirect branch must land on a bti. A thread that leaves the cache after
 * one of perch's own must not be taken to have made it. */
#include "hazard.h"

#include <sys/auxv.h>
#include <sys/mman.h>

extern char guarded_start[], guarded_end[];

int main(void)
{
    if (getauxval(AT_HWCAP2) & HWCAP2_BTI)
        CHECK(mprotect(guarded_start, (uintptr_t)guarded_end - (uintptr_t)guarded_start,
                       PROT_READ | PROT_EXEC | PROT_BTI) == 0);
    hazard_repeat((void (*)(void))guarded_start);
    return hazard_passed();
}
