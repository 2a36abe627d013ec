/* Shared by the hazard programs in assembly. */
#include <sys/syscall.h>

#include "assembly.inc"

.macro hazard_main round
    .globl main
    .type main, @function
main:
    push rax
    lea rdi, [rip + \round]
    call hazard_repeat
    pop rax
    jmp hazard_passed
    .size main, . - main
.endm

/* Changes no register, flag or memory. */
.macro every_jump
    jmp .Lforward\@
.Lbackward\@:
    jc .Leither\@
    jnc .Leither\@
    ud2
.Lforward\@:
    jmp .Lbackward\@
.Leither\@:
    jmp [rip + .Lpointer\@]
    .pushsection .data
.Lpointer\@:
    .quad .Llanding\@
    .popsection
.Llanding\@:
.endm

/* Changes no register or flag, and only the word below the stack pointer. */
.macro every_call
    call .Lleaf\@
    call [rip + .Lpointer\@]
    .pushsection .data
.Lpointer\@:
    .quad .Lleaf\@
    .popsection
    .subsection 1
.Lleaf\@:
    ret
    .subsection 0
.endm

/* Changes rax, rcx and r11. */
.macro harmless_system_call
    mov eax, SYS_getpid
    syscall
.endm
