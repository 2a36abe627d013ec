/* Calls that no return matches, and returns that no call matches. */

skip_one_instruction:
    .cfi_startproc
    add x30, x30, 4
    ret
    .cfi_endproc

return_by_jump:
    br x30

return_through_another:
    .cfi_startproc
    mov x16, x30
    mov x30, 0
    ret x16
    .cfi_endproc

read_return_address:
    mov x0, x30
    ret

return_to_grandparent:
    mov x1, x30
    bl 1f                       /* at the same depth of the stack */
    udf 0
1:  mov x30, x1
    ret

drop_arguments:
    ldp x0, x1, [sp], 16
    add x0, x0, x1
    ret

function odd_returns
    mov x29, sp

    mov x0, 3
    mov x1, 4
    stp x0, x1, [sp, -16]!
    bl drop_arguments
    expect x0, 7

    adr x30, 1f
    ret
    udf 0
1:
    bl 1f
1:  adr x0, 1b
    expect x0, x30

    bl skip_one_instruction
    udf 0
    bl return_by_jump
    bl return_through_another
    expect x30, 0
    bl return_to_grandparent

    adr x17, read_return_address
    blr x17
1:  adr x1, 1b
    expect x0, x1

    /* Calls with a stack pointer that no access could use. */
    .irp amount, 1, 3, 4, 7
    sub sp, sp, \amount
    bl read_return_address
    .endr
    add sp, sp, 15

    /* A stale call at this depth must not capture the return that follows. */
    bl 1f
    udf 0
1:  adr x30, 2f
    ret
2:  expect sp, x29
end_function odd_returns
