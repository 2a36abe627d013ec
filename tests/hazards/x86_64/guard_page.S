/* The stack pointer is just above a guard page, so any use of the stack by perch faults. */
#include "hazard.inc"

function run_without_stack
    mov rbx, [rip + stack_bottom]
    test rbx, rbx
    jnz 1f
    push rax
    mov edi, 4096
    call hazard_map_guarded
    mov [rip + stack_bottom], rax
    mov rbx, rax
    pop rax

1:  mov rbp, rsp
    mov r12d, 1000
1:  mov rsp, rbx
    every_jump
    harmless_system_call
    pause
    add rsp, 8                  /* room for one return address */
    every_call
    dec r12d
    jnz 1b
    mov rsp, rbp
end_function run_without_stack

hazard_main run_without_stack

    .bss
stack_bottom:
    .quad 0
