/* Shared by the hazard programs in assembly. */
#include <sys/syscall.h>

#include "assembly.inc"

.macro hazard_main round
    .globl main
    .type main, @function
main:
    stp x29, x30, [sp, -16]!
    adr x0, \round
    bl hazard_repeat
    ldp x29, x30, [sp], 16
    b hazard_passed
    .size main, . - main
.endm

/* These two change only the link register. */
.macro every_jump
    b .Lforward\@
.Lbackward\@:
    b.cs .Leither\@
    b.cc .Leither\@
    udf 0
.Lforward\@:
    b .Lbackward\@
.Leither\@:
    adr x30, .Llanding\@
    br x30
.Llanding\@:
.endm

.macro every_call
    bl .Lleaf\@
    adr x30, .Lleaf\@
    blr x30
    .subsection 1
.Lleaf\@:
    ret
    .subsection 0
.endm

/* Changes x0 and x8. */
.macro harmless_system_call
    mov x8, SYS_getpid
    svc 0
.endm
