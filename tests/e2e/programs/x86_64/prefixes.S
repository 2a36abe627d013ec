/* Branches with prefixes, a branch into the middle of an instruction, and instructions that
 * repeat or enter the kernel without being branches. */
#include <sys/syscall.h>

#include "assembly.inc"

.macro jump_by instruction:vararg
    lea rax, [rip + 1f]
    \instruction
    ud2
1:  endbr64
.endm

rep_return:
    rep ret
bnd_return:
    bnd ret

/* Skips the lock prefix if edi is 0, as glibc does in a process with one thread. */
count:
    test edi, edi
    jz 1f
    lock
1:  inc qword ptr [rip + counter]
    ret

function main
    jump_by notrack jmp rax
    jump_by bnd jmp rax
    jump_by bnd notrack jmp rax
    jump_by rex.w jmp rax
    jump_by bnd jmp 1f
    xor ecx, ecx
    jump_by bnd jz 1f
    jump_by ht jz 1f
    jump_by hnt jz 1f

    lea rax, [rip + rep_return]
    notrack call rax
    bnd call rax
    bnd call bnd_return
    .byte 0x67                  /* what the linker makes of a call through the GOT */
    call rep_return
    .byte 0x66, 0x66, 0x48      /* the padding of a call to __tls_get_addr */
    call rep_return

    .irp threaded, 0, 1, 0, 1
    mov edi, \threaded
    call count
    .endr
    expect "qword ptr [rip + counter]", 4

    lea rdi, [rip + buffer]
    mov ecx, 32
    mov al, 7
    rep stosb
    lea rdi, [rip + buffer]
    mov ecx, 64
    repe scasb
    expect rcx, 31

    mov eax, SYS_getpid
    syscall
1:  lea rax, [rip + 1b]
    expect rcx, rax
end_function main

    .bss
counter:
    .quad 0
buffer:
    .zero 64
