/* A loop that keeps all registers and the carry flag live across every kind of branch. */
#include "assembly.inc"

#define ROUNDS 50

.macro bump_registers
    .irp number, ALL_REGISTERS
    add x\number, x\number, 1
    .endr
.endm

bump:
    bump_registers
    ret

function main
    mov x30, ROUNDS
    str x30, [sp, -16]!
    fill_registers
round:
    cmp x0, x0
    bl bump
    adr x30, bump
    blr x30
    adr x30, landing
    br x30
landing:
    bump_registers
    b.cs 1f
    udf 0
1:  ldr x30, [sp]
    sub x30, x30, 1
    str x30, [sp]
    cbnz x30, round
    add sp, sp, 16
    expect_registers (3 * ROUNDS)
end_function main
