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
    mov ecx, 100000
    loop .

    mov ecx, 9000
    lea rax, [rip + leaf]
1:  call rax
    loop 1b

    mov ecx, 80                 /* more steps in one pass than any small margin allows for */
    test ecx, ecx
1:  .rept 500
    jz 2f
    .endr
    dec ecx
    jnz 1b
2:  expect rcx, 0

    mov ecx, 2                  /* more than a chunk in one pass, through many regions */
1:  .rept 7500
    .fill 4, 1, 0x90
    call copied_leaf
    .endr
    dec ecx
    jnz 1b
end_function main
    .cfi_endproc
