/* One function for each reason that BOLT has to refuse a range. Each runs 100 times. */
#include "assembly.inc"

.macro begin name
    .globl \name
    .type \name, @function
\name:
.endm

/* Three edges: one taken 25 times, and two that fall through 75 times. */
.macro choose
    tst x19, 3
    b.eq .Lchosen\@
    add x0, x0, 1
.Lchosen\@:
    add x0, x0, 1
.endm

begin leaf
    ret
    .size leaf, . - leaf

begin tail_jump
    choose
    br x20
    .size tail_jump, . - tail_jump

begin entered_twice
    choose
    ret
.Lsecond_entry:
    ret
    .size entered_twice, . - entered_twice

begin never_called
    b .Lsecond_entry
    .size never_called, . - never_called

begin split
    choose
    ret
    .size split, . - split

    .type split.cold, @function
split.cold:
    udf 0
    .size split.cold, . - split.cold

begin unsized
    choose
    br x20

begin runs_on
    choose
    .size runs_on, . - runs_on
begin run_into
    choose
    ret
    .size run_into, . - run_into

/* Only a jump that lies beyond the brk, and never runs, shows the last boundary. */
begin unreadable
    tst x19, 3
    b.eq 2f
    add x0, x0, 1
1:  add x0, x0, 1
    ret
    brk 0
2:  ret
    b 1b
    .size unreadable, . - unreadable

function main
    adr x20, leaf
    mov x19, 100
1:
    .irp callee, tail_jump, entered_twice, split, unsized, runs_on, unreadable
    bl \callee
    .endr
    subs x19, x19, 1
    b.ne 1b
end_function main
