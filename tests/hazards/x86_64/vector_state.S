/* See vector_state.c. */
#include "hazard.inc"

.macro with_mask instruction:vararg
    mov eax, r8d
    xor edx, edx
    \instruction
.endm

/* branch_with_state(pattern, before, after, own, mask) */
function branch_with_state
    mov r12, rdx
    mov r13, rcx
    with_mask xsave64 [r13]
    with_mask xrstor64 [rdi]
    with_mask xsave64 [rsi]

    harmless_system_call
    mov ecx, 1000
1:  every_jump
    every_call
    pause
    loop 1b

    with_mask xsave64 [r12]
    with_mask xrstor64 [r13]
end_function branch_with_state
