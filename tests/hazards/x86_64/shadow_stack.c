/* The leader turns a CET shadow stack on, and another thread has none. Where the machine has no
 * such thing, the leader's name asks mocks/shadow_stack.c to pretend. */
#include "hazard.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    ENABLE_FEATURE = 0x5001,
    FEATURE_SHADOW_STACK = 1,
};

OPAQUE static void with_shadow_stack(void)
{
    hazard_idle();
}

int main(void)
{
    hazard_spawn(hazard_idle);

    /* No function that was called before this can return after it. */
    long result = SYS_arch_prctl;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"((long)ENABLE_FEATURE), "S"((long)FEATURE_SHADOW_STACK)
                     : "rcx", "r11", "memory");
    if (result != 0) {
        CHECK(prctl(PR_SET_NAME, "shadowed") == 0);
        syscall(SYS_arch_prctl, ENABLE_FEATURE, 0); /* perch looks again after this call */
    }
    hazard_repeat(with_shadow_stack);
    _exit(hazard_passed());
}
