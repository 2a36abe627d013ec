/* The leader turns a guarded control stack on, and another thread has none. Where the machine has
 * no such thing, the leader's name asks mocks/shadow_stack.c to pretend. */
#include "hazard.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    SET_SHADOW_STACK_STATUS = 75,
    ENABLE = 1,
};

OPAQUE static void with_shadow_stack(void)
{
    hazard_idle();
}

int main(void)
{
    hazard_spawn(hazard_idle);

    /* No function that was called before this can return after it. */
    register long result __asm__("x0") = SET_SHADOW_STACK_STATUS;
    __asm__ volatile("mov x1, %1; mov x2, 0; mov x3, 0; mov x4, 0; mov x8, %2; svc 0"
                     : "+r"(result)
                     : "i"(ENABLE), "i"(SYS_prctl)
                     : "x1", "x2", "x3", "x4", "x8", "memory");
    if (result != 0)
        CHECK(prctl(PR_SET_NAME, "shadowed") == 0);
    hazard_repeat(with_shadow_stack);
    _exit(hazard_passed());
}
