/* See fault_context.c. */
#include "hazard.inc"

/* Defines provoke_NAME(stack), and NAME at the instruction that faults. */
.macro fault name, instruction:vararg
    .globl provoke_\name, \name
provoke_\name:
    lea rsi, [rip + 1f]
    jmp provoke
1:  fill_registers
    stc
\name:
    \instruction
    hlt
.endm

/* Jumps to rsi on the stack in rdi. The handler comes back with 1 added to each register. */
function provoke
    mov [rip + home_stack], rsp
    mov rsp, rdi
    jmp rsi
    .globl resume
resume:
    expect_registers 1
end_function provoke

    fault load, mov rax, [r11]
    fault store, mov [rip + read_only], r10
    fault jump_load, jmp [r10]
    fault call_load, call [rcx]
    fault call_push, call resume
    fault indirect_call_push, call [rip + resume_pointer]
    fault return_load, ret
    fault wild_jump, jmp rax
    fault jump_to_data, jmp read_only
    fault invalid, ud2
    fault division, div qword ptr [rip + read_only]
    fault breakpoint, int3

    .section .rodata
    .globl read_only
read_only:
    .quad 0

    .data
resume_pointer:
    .quad resume
