/* Every condition, forward, backward and to the next instruction, under every combination of the
 * flags. */
#include "assembly.inc"

#define CONDITIONS eq, ne, cs, cc, mi, pl, vs, vc, hi, ls, ge, lt, gt, le, al, nv

function main
    mov x19, 0
    mov x20, 0                  /* counts the branches that fall through */
next_flags:
    lsl x0, x19, 28
    msr nzcv, x0
    .irp condition, CONDITIONS
    b.\condition 1f
    add x20, x20, 1
1:  b 2f
1:  b 3f
2:  b.\condition 1b
    add x20, x20, 1
3:  b.\condition 1f
1:
    .endr
    add x19, x19, 1
    tbz x19, 4, next_flags

    /* Under each of 16 combinations 7 conditions fail, in 2 directions. */
    expect x20, (16 * 7 * 2)
end_function main
