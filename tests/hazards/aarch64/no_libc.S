/* A program with no library, no loader, no TLS and no unwind tables. It needs the runner. */
#include "hazard.inc"
#include "page.h"

#define READ_WRITE 3
#define SHARED 1

    .globl _start
_start:
    mov x8, SYS_mmap
    mov x0, 0
    mov x1, PAGE_BYTES
    mov x2, READ_WRITE
    mov x3, SHARED
    mov x4, 0
    mov x5, 0
    svc 0
    str x0, [sp, -16]!

round:
    fill_registers
    every_jump
    every_call
    expect_registers
    ldr x0, [sp]
    ldr x1, [x0, PAGE_ROUNDS]
    add x1, x1, 1
    str x1, [x0, PAGE_ROUNDS]
    ldr x1, [x0, PAGE_END_TIME]
    cbnz x1, round

    mov x8, SYS_write
    mov x0, 1
    adr x1, passed
    mov x2, passed_size
    svc 0
    mov x8, SYS_exit
    mov x0, 0
    svc 0

    .section .rodata
passed:
    .ascii "passed\n"
    .set passed_size, . - passed
