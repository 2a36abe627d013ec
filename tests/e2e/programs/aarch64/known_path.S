/* A whole program whose path can be read off the page. It tests the oracle. */
#include <sys/syscall.h>

#include "assembly.inc"

    .globl _start
_start:
    mov x1, 2
again:
    sub x1, x1, 1
head:
    cbnz x1, again
to_next:
    tbz x1, 0, never_to_next
never_to_next:
    b.cs call_site              /* the kernel starts a program with clear flags */
call_site:
    bl callee
after_call:
    mov x8, SYS_getpid
    svc 0
    adr x0, callee
icall_site:
    blr x0
after_icall:
    adr x0, jump_site
ijump_site:
    br x0
jump_site:
    b finish
callee:
    ret
finish:
    mov x8, SYS_exit
    mov x0, 0
    svc 0
