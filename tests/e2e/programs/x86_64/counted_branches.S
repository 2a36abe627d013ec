/* The branches that test rcx, and that have no near form. */
#include "assembly.inc"

/* Runs a loop from a count of 5 with the zero flag fixed, and checks what is left. */
.macro count_down instruction, zero, left
    mov ecx, 5
    mov eax, \zero
    cmp eax, 1
1:  nop
    \instruction 1b
    expect rcx, \left
.endm

.macro taken instruction:vararg
    \instruction 1f
    ud2
1:
.endm

.macro not_taken instruction:vararg
    \instruction 1f
    jmp 2f
1:  ud2
2:
.endm

function main
    count_down loop, 0, 0
    count_down loope, 1, 0
    count_down loope, 0, 4
    count_down loopne, 0, 0
    count_down loopne, 1, 4

    xor ecx, ecx
    taken jrcxz
    taken jecxz
    taken loop
    expect rcx, -1
    not_taken jrcxz
    not_taken jecxz

    mov rcx, 1 << 32
    not_taken jrcxz
    taken jecxz
    inc rcx
    not_taken addr32 loop

    mov ecx, 3
    loop .                      /* to itself */
    mov ecx, 2
    loop 1f                     /* to the next instruction, taken */
1:  loop 1f                     /* and not taken */
1:  jrcxz 1f
1:
    mov ecx, 3                  /* a body that any added code puts out of reach */
1:  .rept 60
    jrcxz 2f
    .endr
    loop 1b
2:  expect rcx, 0
end_function main
