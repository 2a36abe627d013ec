/* Every branch that authenticates a pointer, where the CPU has them, and signed return addresses. */

.macro signed_leaf name, sign, return:vararg
\name:
    .cfi_startproc
    \sign
    \return
    .cfi_endproc
.endm

.macro check_and_return check
    \check
    ret
.endm

    signed_leaf hinted_a, paciasp, check_and_return autiasp
    signed_leaf hinted_b, pacibsp, check_and_return autibsp
    signed_leaf combined_a, paciasp, retaa
    signed_leaf combined_b, pacibsp, retab

.macro through_signed key, pointer, modifier
    adr \pointer, combined_\key
    paci\key \pointer, \modifier
    blra\key \pointer, \modifier
    adr \pointer, 1f
    paci\key \pointer, \modifier
    bra\key \pointer, \modifier
    udf 0
1:  adr \pointer, hinted_\key
    paciz\key \pointer
    blra\key\()z \pointer
    adr \pointer, 1f
    paciz\key \pointer
    bra\key\()z \pointer
    udf 0
1:
.endm

function authenticated_branches
    bl hinted_a
    bl hinted_b
    unless_authenticating 9f
    bl combined_a
    bl combined_b
    .irp key, a, b
    through_signed \key, x0, x1
    through_signed \key, x17, x16
    through_signed \key, x16, x17
    through_signed \key, x18, x15
    through_signed \key, x30, sp
    .endr
9:
end_function authenticated_branches
