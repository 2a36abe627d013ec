/* Loops that fill several trace buffers, with steps of one size and of mixed sizes. */
#include "assembly.inc"

leaf:
    ret

/* The unwind table lets perch copy it into its callers. */
copied_leaf:
    .cfi_startproc
    ret
    .cfi_endproc

    .cfi_startproc
function main
    mov x19, 40000
1:  sub x19, x19, 1
    cbnz x19, 1b

    mov x19, 4000
    adr x20, leaf
1:  blr x20
    sub x19, x19, 1
    cbnz x19, 1b

    mov x19, 2                  /* more than a chunk in one pass, through many regions */
1:  .rept 7500
    nop
    bl copied_leaf
    .endr
    sub x19, x19, 1
    cbnz x19, 1b
end_function main
    .cfi_endproc
