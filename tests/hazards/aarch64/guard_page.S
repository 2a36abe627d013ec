/* The stack pointer is just above a guard page, so any use of the stack by perch faults. */
#include "hazard.inc"

function run_without_stack
    address_of x20, stack_bottom
    ldr x0, [x20]
    cbnz x0, 1f
    mov x0, 4096
    bl hazard_map_guarded
    str x0, [x20]

1:  mov x29, sp
    mov sp, x0
    mov x19, 100
1:  every_jump
    harmless_system_call
    every_call
    sub x19, x19, 1
    cbnz x19, 1b
    mov sp, x29
end_function run_without_stack

hazard_main run_without_stack

    .bss
    .balign 8
stack_bottom:
    .quad 0
