/* Shared by the test programs in assembly. A wrong path or result ends in udf. */
    .arch armv8.5-a+sve
    .section .note.GNU-stack, "", @progbits
    .text

/* All but the link register. */
#define ALL_REGISTERS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, \
    22, 23, 24, 25, 26, 27, 28, 29

.macro function name
    .globl \name
    .type \name, @function
\name:
    stp x29, x30, [sp, -96]!
    stp x19, x20, [sp, 16]
    stp x21, x22, [sp, 32]
    stp x23, x24, [sp, 48]
    stp x25, x26, [sp, 64]
    stp x27, x28, [sp, 80]
.endm

/* Returns 0 from what `function` began. */
.macro end_function name
    ldp x19, x20, [sp, 16]
    ldp x21, x22, [sp, 32]
    ldp x23, x24, [sp, 48]
    ldp x25, x26, [sp, 64]
    ldp x27, x28, [sp, 80]
    ldp x29, x30, [sp], 96
    mov x0, 0
    ret
    .size \name, . - \name
.endm

.macro address_of reg, symbol
    adrp \reg, \symbol
    add \reg, \reg, :lo12:\symbol
.endm

.macro call_function name
    bl \name
.endm

.macro expect left:req, right:req
    cmp \left, \right
    b.eq .Lexpected\@
    udf 0
.Lexpected\@:
.endm

/* Gives each register a value of its own: the top 16 bits, and 0x41, 0x82 and so on. */
#define FILLING(number) (0xffff000000000000 + ((number) + 1) * 0x41)

.macro fill_register number
    mov x\number, (\number + 1) * 0x41
    movk x\number, 0xffff, lsl 48
.endm

.macro fill_registers
    .irp number, ALL_REGISTERS
    fill_register \number
    .endr
.endm

/* Checks what fill_registers left, and changes nothing. */
.macro expect_register number, added=0
    eor x\number, x\number, 0xffff000000000000
    sub x\number, x\number, (\number + 1) * 0x41 + \added
    cbz x\number, .Lfilled\@
    udf 0
.Lfilled\@:
    mov x\number, (\number + 1) * 0x41 + \added
    movk x\number, 0xffff, lsl 48
.endm

.macro expect_registers added=0, except=-1
    .irp number, ALL_REGISTERS
    .if \number != \except
    expect_register \number, \added
    .endif
    .endr
.endm

/* Goes to the label unless the CPU has pointer authentication. Changes x0 and x1. */
.macro unless_authenticating label
    mrs x0, id_aa64isar1_el1
    tst x0, 0xff0
    b.eq \label
.endm
