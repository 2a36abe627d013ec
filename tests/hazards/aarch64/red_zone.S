/* The ABI has no red zone, but a program that takes no signals can keep data below the stack
 * pointer all the same. */
#include "hazard.inc"

function use_red_zone
    mrs x19, cntvct_el0
    mov x1, -16
1:  add x0, x19, x1
    str x0, [sp, x1, lsl 3]
    adds x1, x1, 1
    b.ne 1b

    harmless_system_call
    mov x1, 100
1:  every_jump
    every_call
    sub x1, x1, 1
    cbnz x1, 1b

    mov x1, -16
1:  add x0, x19, x1
    ldr x2, [sp, x1, lsl 3]
    expect x0, x2
    adds x1, x1, 1
    b.ne 1b
end_function use_red_zone

hazard_main use_red_zone
