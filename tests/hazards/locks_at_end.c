/* locks_at_end [natively]: locks all its memory when the run ends, if asked from code that perch
 * cannot check.
 * That must fill its own mappings, and not perch's. */
#include "cpu.h"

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

static int lock_natively(int flags)
{
    void *code = hazard_map((size_t)getpagesize(), PROT_WRITE | PROT_EXEC);
    cpu_write_system_call(code, SYS_mlockall);
    return ((int (*)(int))code)(flags);
}

int main(int argc, char **argv)
{
    int (*lock)(int) = argc > 1 && !strcmp(argv[1], "natively") ? lock_natively : mlockall;
    hazard_map((size_t)OWN_KIB << 10, PROT_READ | PROT_WRITE);
    hazard_repeat(hazard_idle);
    CHECK(lock(MCL_CURRENT) == 0);
    check_size();
    return hazard_passed();
}
