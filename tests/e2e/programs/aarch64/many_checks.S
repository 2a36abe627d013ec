/* 20,000 checks in few instructions: at a function's entry and at a backward branch by turns. */
#include <sys/syscall.h>

#include "assembly.inc"

    .globl _start
_start:
    mov x1, 10000
1:  bl leaf
    cbnz x1, 1b
    mov x8, SYS_exit
    mov x0, 0
    svc 0

leaf:
    sub x1, x1, 1
    ret
