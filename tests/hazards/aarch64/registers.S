/* No bit of a general register or of the flags changes, across any kind of branch. */
#include "hazard.inc"

function check_registers
    str xzr, [sp, -16]!
next_flags:
    ldr x30, [sp]
    msr nzcv, x30
    fill_registers
    .rept 4
    every_jump
    every_call
    .endr
    expect_registers
    mrs x0, nzcv
    ldr x1, [sp]
    expect x0, x1
    mov w0, 1 << 28
    add w1, w1, w0
    str x1, [sp]
    cbnz w1, next_flags
    add sp, sp, 16

    /* The kernel keeps all but x0, though it shows a tracer something else in x7. */
    cmp xzr, xzr
    fill_registers
    harmless_system_call
    b.eq 1f
    udf 0
1:  expect x8, SYS_getpid
    fill_register 0
    fill_register 8
    expect_registers
end_function check_registers

hazard_main check_registers
