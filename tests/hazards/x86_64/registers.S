/* No bit of a general register or of the flags changes, across any kind of branch. */
#include "hazard.inc"

#define FLAGS 0xcd5 /* overflow, direction, sign, zero, adjust, parity and carry */

function check_registers
next_flags:
    fill_registers WIDE
    push [rip + flags]
    popfq
    .rept 4
    every_jump
    every_call
    .endr
    pushfq
    expect_registers WIDE
    pop rax
    and eax, FLAGS
    expect rax, [rip + flags]

    sub eax, FLAGS              /* with the `and`, steps through the subsets of a mask */
    and eax, FLAGS
    mov [rip + flags], rax
    jnz next_flags
    cld
end_function check_registers

/* The kernel leaves the return address in rcx and the flags in r11, and keeps the rest. */
function check_system_call
    fill_registers WIDE
    stc
    harmless_system_call
1:  pushfq
    expect r11, [rsp]
    lea rax, [rip + 1b]
    expect rcx, rax
    pop rax
    mov rax, WIDE + 0x1001
    mov rcx, WIDE + 0x2002
    mov r11, WIDE + 0x9009
    expect_registers WIDE
end_function check_system_call

check_both:
    call check_registers
    jmp check_system_call

hazard_main check_both

    .bss
flags:
    .quad 0
