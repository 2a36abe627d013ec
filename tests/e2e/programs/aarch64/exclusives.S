/* Exclusive sequences are recorded, with the branches in them. */
#include "assembly.inc"
#include "exclusives.inc"

#define ROUNDS 5

function main
    mov x19, ROUNDS
    address_of x20, words
1:  mov x0, x20
    bl add_exclusively
    sub x19, x19, 1
    cbnz x19, 1b
    .irp offset, 0, 16, 32, 48
    ldr x0, [x20, \offset]
    expect x0, (ROUNDS * ADDED_TO_EACH)
    .endr

    ldxr x0, [x20]              /* one that is given up */
    cbnz x0, 1f
    stxr w1, x0, [x20]
    udf 0
1:  clrex
    ldxp x0, x1, [x20]          /* and one that only loads */
end_function main

    .bss
    .balign 16
words:
    .zero 64
