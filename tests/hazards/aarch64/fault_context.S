/* See fault_context.c. */
#include "hazard.inc"

/* Defines provoke_NAME, and NAME at the instruction that faults. The link register has `link`. */
.macro fault name, link, instruction:vararg
    .globl provoke_\name, \name
provoke_\name:
    adr x1, 1f
    b provoke
1:  cmp xzr, xzr
    fill_registers
    address_of x30, \link
\name:
    \instruction
    udf 1
.endm

/* Jumps to x1. The handler comes back with 1 added to each register. */
function provoke
    br x1
    .globl resume
resume:
    expect_registers 1
end_function provoke

    fault load, resume, ldr x16, [x18]
    fault store, read_only, stp x15, x17, [x30]
    fault jump_to_data, read_only, br x30
    fault call_to_data, read_only, blr x30
    fault return_to_data, read_only, ret
    fault odd_jump, resume + 2, br x30
    fault invalid, resume, udf 0
    fault unallocated, resume, .inst 0x32400000
    fault breakpoint, resume, brk 0

    .section .data.rel.ro, "aw"
    .balign 16
    .globl read_only
read_only:
    .quad 0, 0
