/* 20,000 checks in few instructions: at a function's entry and at a backward branch by turns. */
    .intel_syntax noprefix

#define EXIT 60

    .globl _start
_start:
    mov ecx, 10000
1:  call leaf
    loop 1b
    mov eax, EXIT
    xor edi, edi
    syscall

leaf:
    ret

    .section .note.GNU-stack, "", @progbits
