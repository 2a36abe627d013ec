/* A loop that keeps all 15 registers and the carry flag live across every kind of branch. */
#include "assembly.inc"

#define ROUNDS 50

.macro bump_registers
    .irp reg, ALL_REGISTERS
    lea \reg, [\reg + 1]
    .endr
.endm

bump:
    bump_registers
    ret

function main
    fill_registers WIDE
round:
    stc
    call bump
    call [rip + bump_pointer]
    jmp [rip + landing_pointer]
landing:
    bump_registers
    jc 1f
    ud2
1:  dec qword ptr [rip + rounds_left]
    jnz round
    expect_registers (WIDE + 3 * ROUNDS)
end_function main

    .data
rounds_left:
    .quad ROUNDS
bump_pointer:
    .quad bump
landing_pointer:
    .quad landing
