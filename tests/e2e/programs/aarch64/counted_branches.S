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
end_function main
