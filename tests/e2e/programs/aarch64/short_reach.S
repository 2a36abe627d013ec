/* Branches over bodies that any added code puts out of their reach. */
#include "assembly.inc"

leaf:
    ret

function main
    mov x19, 3
    adr x20, leaf
1:  tbz x19, 40, 2f
    .rept 400
    blr x20
    .endr
2:  tbnz x19, 40, 3f
    .rept 8000
    add x0, x0, 1
    .endr
3:  sub x19, x19, 1
    cbnz x19, 1b
end_function main
