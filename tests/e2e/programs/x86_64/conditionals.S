/* Every jcc, short and near, forward, backward and to the next instruction, under every
 * combination of the flags that it can test. */
#include "assembly.inc"

#define CONDITIONS o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
#define TESTED_FLAGS 0x8c5 /* overflow, sign, zero, parity and carry */

/* Each counts in r12 the times that it falls through, and keeps the flags. */
.macro forward condition, width
    \width j\condition 1f
    lea r12, [r12 + 1]
1:
.endm

.macro backward condition, width
    jmp 2f
1:  jmp 3f
2:  \width j\condition 1b
    lea r12, [r12 + 1]
3:
.endm

function main
    xor ebx, ebx
    xor r12d, r12d
next_flags:
    push rbx
    popfq
    .irp condition, CONDITIONS
    .irp width, {disp8}, {disp32}
    forward \condition, \width
    backward \condition, \width
    \width j\condition 1f
1:
    .endr
    .endr
    sub ebx, TESTED_FLAGS       /* with the `and`, steps through the subsets of a mask */
    and ebx, TESTED_FLAGS
    jnz next_flags

    /* Under each of 32 combinations 8 conditions fail, in 2 widths and 2 directions. */
    expect r12, (32 * 8 * 2 * 2)
end_function main
