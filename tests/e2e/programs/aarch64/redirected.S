/* redirected(flag) returns the flag, since its callee returns elsewhere if that is set. */
#include "assembly.inc"

    .globl redirected
redirected:
    mov x3, x30
    adr x1, 2f
    cmp w0, 0
    bl leaf
    mov w0, 0
    ret x3
2:  mov w0, 1
    ret x3

leaf:
    csel x30, x1, x30, ne
    ret
