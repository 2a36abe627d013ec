/* redirected(flag) returns the flag, since its callee returns elsewhere if that is set. The stack
 * is at a fixed address, so that store does not go through the stack pointer. */
#include "assembly.inc"

    .lcomm stack, 1 << 16

    .globl redirected
redirected:
    mov rdx, rsp
    lea rsp, [rip + stack + (1 << 16)]
    lea rcx, [rip + 1f]
    lea rsi, [rip + 2f]
    test edi, edi
    cmovnz rcx, rsi
    call leaf
1:  xor eax, eax
    mov rsp, rdx
    ret
2:  mov eax, 1
    mov rsp, rdx
    ret

leaf:
    mov [rip + stack + (1 << 16) - 8], rcx
    ret
