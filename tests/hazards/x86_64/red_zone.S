/* A leaf function keeps data in the 128 bytes below the stack pointer. */
#include "hazard.inc"

function use_red_zone
    rdtsc
    mov rbx, rax
    mov ecx, 16
1:  lea rax, [rbx + rcx]
    mov [rsp - 136 + rcx * 8], rax
    loop 1b

    harmless_system_call
    mov ecx, 100
1:  every_jump
    pause
    loop 1b

    mov ecx, 16
1:  lea rax, [rbx + rcx]
    expect rax, [rsp - 136 + rcx * 8]
    loop 1b
end_function use_red_zone

hazard_main use_red_zone
