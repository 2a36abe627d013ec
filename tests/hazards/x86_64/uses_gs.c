/* Some threads use GS, which perch would like for itself. The others are still traced, and find
 * its base at 0. */
#include "cpu.h"

#include <asm/hwcap2.h>
#include <sys/auxv.h>

static void check_gs(const uint64_t *base)
{
    uint64_t seen;
    hazard_work(10);
    __asm__ volatile("mov %%gs:0, %0" : "=r"(seen) : : "memory");
    CHECK(seen == *base && cpu_spare_base() == (uintptr_t)base);
    hazard_idle();
}

static void set_once(void)
{
    static uint64_t word;
    if (word++ == 0)
        CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, &word) == 0);
    check_gs(&word);
}

static void set_by_system_call(void)
{
    static const uint64_t word = 0x5e7;
    CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, &word) == 0);
    check_gs(&word);
    CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, NULL) == 0);
    hazard_idle();
}

static void set_by_instruction(void)
{
    static const uint64_t word = 0x125;
    uintptr_t base;
    __asm__ volatile("rdgsbase %0; wrgsbase %1" : "=&r"(base) : "r"(&word));
    CHECK(base == 0);
    check_gs(&word);
    __asm__ volatile("wrgsbase %0" : : "r"(base));
    hazard_idle();
}

static void address_from_zero(void)
{
    uint64_t word = 0x2e0, seen;
    __asm__ volatile("mov %%gs:(%1), %0" : "=r"(seen) : "r"(&word) : "memory");
    CHECK(seen == word && cpu_spare_base() == 0);
    hazard_idle();
}

int main(void)
{
    hazard_spawn(set_once);
    hazard_spawn(set_by_system_call);
    hazard_spawn(address_from_zero);
    if (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE)
        hazard_spawn(set_by_instruction);
    hazard_must_trace("hazard_work");
    hazard_repeat(hazard_busy);
    return hazard_passed();
}
