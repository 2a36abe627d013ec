/* Every PC-relative form, to ordinary and to borrowed registers, with the pool among the code. */
#include "assembly.inc"

function main
    .irp reg, 0, 15, 16, 17, 18, 30
    ldr x\reg, pool
    ldr x1, =0x8877665584332211
    expect x\reg, x1
    ldr w\reg, pool
    expect x\reg, "w1, uxtw"
    ldrsw x\reg, pool
    expect x\reg, "w1, sxtw"
    ldr x1, =pool
    adr x\reg, pool
    expect x\reg, x1
    adrp x\reg, pool
    and x1, x1, ~0xfff
    expect x\reg, x1
    .endr
    b 1f
    .balign 16
pool:
    .quad 0x8877665584332211, 0x1400000014000000 /* as code, a mess */
    .ltorg
1:  prfm pldl1keep, pool
    ldr xzr, pool
    adr xzr, pool
    ldr s0, pool
    ldr d1, pool
    ldr q2, pool
    ldr x2, pool
    fmov w1, s0
    expect w1, w2
    fmov x1, d1
    expect x1, x2
    mov x1, v2.d[1]
    ldr x2, pool + 8
    expect x1, x2
end_function main
