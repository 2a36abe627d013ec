/* Locks all its memory when the run ends. That must fill its own mappings, and not perch's. */
#include "hazard.h"

#include <sys/mman.h>

enum {
    OWN_KIB = 32 << 10,
    MAX_RESIDENT_KIB = 256 << 10,
};

OPAQUE static void check_size(void)
{
    CHECK(hazard_peak_resident_kib() >= OWN_KIB);
    CHECK(hazard_peak_resident_kib() < MAX_RESIDENT_KIB);
}

int main(void)
{
    hazard_map((size_t)OWN_KIB << 10, PROT_READ | PROT_WRITE);
    hazard_repeat(hazard_idle);
    CHECK(mlockall(MCL_CURRENT) == 0);
    check_size();
    return hazard_passed();
}
