/* A whole program whose path can be read off the page. It tests the oracle. */
#include <sys/syscall.h>

#include "assembly.inc"

    .globl _start
_start:
    mov ecx, 2
again:
    nop
head:
    loop again
to_next:
    jrcxz never_to_next
never_to_next:
    jc call_site                /* the kernel starts a program with clear flags */
call_site:
    call callee
after_call:
    lea rdi, [rsp - 16]
    mov ecx, 8
    rep stosb
    mov eax, SYS_getpid
    syscall
    lea rax, [rip + callee]
icall_site:
    call rax
after_icall:
    lea rax, [rip + jump_site]
ijump_site:
    jmp rax
jump_site:
    jmp finish
callee:
    ret
finish:
    mov eax, SYS_exit
    xor edi, edi
    syscall
