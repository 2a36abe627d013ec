/* The branches that test a register, with each register, also those that perch borrows. */
#include "assembly.inc"

.macro taken instruction:vararg
    \instruction, 1f
    udf 0
1:
.endm

.macro not_taken instruction:vararg
    \instruction, 1f
    b 2f
1:  udf 0
2:
.endm

leaf:
    ret

function main
    .irp number, ALL_REGISTERS, 30
    mov x\number, 1 << 32
    taken cbz w\number
    not_taken cbz x\number
    taken cbnz x\number
    taken tbnz x\number, 32
    not_taken tbnz x\number, 31
    taken tbz x\number, 63
    mov x\number, 3
1:  sub x\number, x\number, 1
    cbnz x\number, 1b
    .endr
    taken cbz xzr
    cbz xzr, 1f                 /* to the next instruction, taken */
1:  cbnz xzr, 1f                /* and not taken */
1:
    mov x19, 3                  /* a body that any added code puts out of reach */
    adr x20, leaf
1:  tbz x19, 40, 2f
    .rept 400
    blr x20
    .endr
2:  tbnz x19, 40, 3f
    .fill 8000, 4, 0xd503201f
3:  sub x19, x19, 1
    cbnz x19, 1b
end_function main
