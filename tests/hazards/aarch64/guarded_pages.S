/* See guarded_pages.c. */
#include "hazard.inc"

    .balign 0x10000
    .globl guarded_start, guarded_end
guarded_start:
    bti c
    stp x29, x30, [sp, -16]!
    mov x1, 300
1:  adr x0, 2f
    br x0
2:  bti j
    adr x0, 3f
    blr x0
    bl 4f                       /* neither this callee nor its return needs a landing */
    sub x1, x1, 1
    cbnz x1, 1b
    ldp x29, x30, [sp], 16
    ret
3:  bti c
4:  ret
    .balign 0x10000
guarded_end:
