/* Calls and jumps through every register and every form of memory operand. Each checks that
 * the registers which it does not use arrive unchanged. */
#include "assembly.inc"

/* Goes through `operand` by a call and by a jump. `aim` puts the address in rax where the
 * operand will find it, and `reg` is the register that the operand needs. */
.macro through operand, reg, aim
    fill_registers
    lea rax, [rip + leaf]
    \aim \reg
    call \operand
    expect_registers except=\reg

    fill_registers
    lea rax, [rip + 1f]
    \aim \reg
    jmp \operand
    ud2
1:  expect_registers except=\reg
.endm

.macro restore_rax unless
    .ifnc \unless, rax
    mov eax, 0x1001
    .endif
.endm

.macro in_register reg
    mov \reg, rax
    restore_rax \reg
.endm

.macro in_slot reg
    mov [rip + slot], rax
    .ifnc \reg, none
    lea \reg, [rip + slot]
    .endif
    restore_rax \reg
.endm

.macro in_table reg
    mov [rip + slot], rax
    mov \reg, 2
    restore_rax \reg
.endm

.macro on_stack reg
    .irp offset, -128, -8, 0, 8
    mov [rsp + \offset], rax
    .endr
    restore_rax \reg
.endm

.macro in_thread reg
    mov fs:[thread_slot@tpoff], rax
    .ifnc \reg, none
    mov \reg, offset thread_slot@tpoff
    .endif
    restore_rax \reg
.endm

leaf:
    ret

function main
    .irp reg, ALL_REGISTERS
    through \reg, \reg, in_register
    through [\reg], \reg, in_slot
    through "[slot - 16 + \reg * 8]", \reg, in_table
    through fs:[\reg], \reg, in_thread
    .endr

    through "[rip + slot]", none, in_slot
    through [slot], none, in_slot
    through [ecx], rcx, in_slot
    through fs:[thread_slot@tpoff], none, in_thread

    /* A call reads its operand before it pushes, even from where it will push. */
    sub rsp, 16
    .irp offset, -128, -8, 0, 8
    through "[rsp + \offset]", none, on_stack
    .endr
    add rsp, 16

    lea r10, [rip + slot - 24]
    mov r11d, 3
    lea rax, [rip + leaf]
    mov [rip + slot], rax
    call [r10 + r11 * 8]
    expect r11, 3
end_function main

    .bss
slot:
    .quad 0

    .section .tbss, "awT", @nobits
thread_slot:
    .quad 0
