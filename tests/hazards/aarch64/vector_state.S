/* See vector_state.c. */
#include "hazard.inc"

#define SIXTEEN 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define THIRTY_TWO SIXTEEN, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

.macro move_fixed how, place
    .irp n, THIRTY_TWO
    \how q\n, [\place, \n * 16]
    .endr
.endm

.macro move_scalable how, place
    .irp n, THIRTY_TWO
    \how z\n, [\place, \n, mul vl]
    .endr
    addvl \place, \place, 16
    addvl \place, \place, 16
    .irp n, SIXTEEN
    \how p\n, [\place, \n, mul vl]
    .endr
.endm

/* Long enough for windows to open and close, and for rings to fill. Each place runs once in a while,
 * so that some of them miss. */
.macro branch_about
    mov x19, 200
1:  .rept 8
    every_jump
    every_call
    .endr
    sub x19, x19, 1
    cbnz x19, 1b
.endm

.macro begin_with_own_state name
function \name
    sub sp, sp, 512
    move_fixed str, sp
    mrs x20, fpcr
    msr fpcr, x2
.endm

.macro end_with_own_state name
    mrs x0, fpcr
    expect x0, x2
    msr fpcr, x20
    move_fixed ldr, sp
    add sp, sp, 512
end_function \name
.endm

/* Both take (pattern, after, fpcr). */
begin_with_own_state branch_with_fixed_vectors
    move_fixed ldr, x0
    harmless_system_call
    branch_about
    move_fixed str, x1
end_with_own_state branch_with_fixed_vectors

begin_with_own_state branch_with_scalable_vectors
    ptrue p0.b, vl5
    wrffr p0.b
    move_scalable ldr, x0
    branch_about
    move_scalable str, x1
    rdffr p0.b
    cntp x0, p0, p0.b
    expect x0, 5
end_with_own_state branch_with_scalable_vectors
