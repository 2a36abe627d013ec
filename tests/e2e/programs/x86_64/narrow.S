/* A 32-bit program, which perch must refuse. Like `spin`, it says when it is ready and ends
 * with its standard input. */
    .intel_syntax noprefix

.macro system_call number, first, second=0, third=0
    mov eax, \number
    mov ebx, \first
    lea ecx, [\second]
    mov edx, \third
    int 0x80
.endm

#define EXIT 1
#define READ 3
#define WRITE 4

    .globl _start
_start:
    system_call WRITE, 1, ready, 6
    system_call READ, 0, ready, 1
    mov esi, eax
    system_call EXIT, esi

    .data
ready:
    .ascii "ready\n"

    .section .note.GNU-stack, "", @progbits
