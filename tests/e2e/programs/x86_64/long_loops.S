/* Loops that fill several trace buffers, with steps of one size and of mixed sizes. */
#include "assembly.inc"

leaf:
    ret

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
end_function main
