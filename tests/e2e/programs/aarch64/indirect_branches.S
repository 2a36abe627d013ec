/* Calls, jumps and returns through every register. Each checks that the others arrive unchanged. */
#include "assembly.inc"

leaf:
    ret

function main
    .irp number, ALL_REGISTERS, 30
    fill_registers
    adr x\number, leaf
    blr x\number
    expect_registers except=\number

    .irp branch, br, ret
    adr x\number, 1f
    \branch x\number
    udf 0
1:  expect_registers except=\number
    .endr
    .endr
end_function main
