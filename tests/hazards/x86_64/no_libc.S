/* A program with no library, no loader, no TLS and no unwind tables. It needs the runner. */
#include "hazard.inc"
#include "page.h"

#define READ_WRITE 3
#define SHARED 1

    .globl _start
_start:
    mov eax, SYS_mmap
    xor edi, edi
    mov esi, PAGE_BYTES
    mov edx, READ_WRITE
    mov r10d, SHARED
    xor r8d, r8d
    xor r9d, r9d
    syscall
    push rax

round:
    fill_registers WIDE
    every_jump
    every_call
    pause
    expect_registers WIDE
    mov rax, [rsp]
    inc qword ptr [rax + PAGE_ROUNDS]
    cmp qword ptr [rax + PAGE_END_TIME], 0
    jne round

    mov eax, SYS_write
    mov edi, 1
    lea rsi, [rip + passed]
    mov edx, offset passed_size
    syscall
    mov eax, SYS_exit
    xor edi, edi
    syscall

    .section .rodata
passed:
    .ascii "passed\n"
    .set passed_size, . - passed
