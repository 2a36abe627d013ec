/* One function for each reason that BOLT has to refuse a range. Each runs 100 times. */
#include "assembly.inc"

.macro begin name
    .globl \name
    .type \name, @function
\name:
.endm

/* Three edges: one taken 25 times, and two that fall through 75 times. */
.macro choose
    test bl, 3
    jz .Lchosen\@
    inc eax
.Lchosen\@:
    inc eax
.endm

begin leaf
    ret
    .size leaf, . - leaf

begin tail_jump
    choose
    jmp r12
    .size tail_jump, . - tail_jump

begin entered_twice
    choose
    ret
.Lsecond_entry:
    ret
    .size entered_twice, . - entered_twice

begin never_called
    jmp .Lsecond_entry
    .size never_called, . - never_called

begin split
    choose
    ret
    .size split, . - split

    .type split.cold, @function
split.cold:
    ud2
    .size split.cold, . - split.cold

begin unsized
    choose
    jmp r12

begin runs_on
    choose
    .size runs_on, . - runs_on
begin run_into
    choose
    ret
    .size run_into, . - run_into

/* Only a jump that lies beyond the int3, and never runs, shows the last boundary. */
begin unreadable
    test bl, 3
    jz 2f
    inc eax
1:  inc eax
    ret
    xbegin 2f
    int3
2:  ret
    jmp 1b
    .size unreadable, . - unreadable

function main
    lea r12, [rip + leaf]
    mov ebx, 100
1:
    .irp callee, tail_jump, entered_twice, split, unsized, runs_on, unreadable
    call \callee
    .endr
    dec ebx
    jnz 1b
end_function main
