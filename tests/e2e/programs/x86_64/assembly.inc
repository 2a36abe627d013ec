/* Shared by the test programs in assembly. A wrong path or result ends in ud2. */
    .intel_syntax noprefix
    .section .note.GNU-stack, "", @progbits
    .text

#define SCRATCH_REGISTERS rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
#define ALL_REGISTERS SCRATCH_REGISTERS, rbx, rbp, r12, r13, r14, r15

.macro function name
    .globl \name
    .type \name, @function
\name:
    .irp reg, rbx, rbp, r12, r13, r14, r15
    push \reg
    .endr
.endm

/* Returns 0 from what `function` began. */
.macro end_function name
    .irp reg, r15, r14, r13, r12, rbp, rbx
    pop \reg
    .endr
    xor eax, eax
    ret
    .size \name, . - \name
.endm

.macro call_function name
    call \name
.endm

.macro expect left:req, right:req
    cmp \left, \right
    je .Lexpected\@
    ud2
.Lexpected\@:
.endm

/* Added to the values below, this sets the upper half of each register too. */
#define WIDE (-0x40000000)

/* Gives each register a value of its own: 0x1001, 0x2002 and so on. */
.macro fill_registers added=0
    .set value, 0x1001
    .irp reg, ALL_REGISTERS
    mov \reg, value + \added
    .set value, value + 0x1001
    .endr
.endm

/* Checks what fill_registers left. Changes the flags. */
.macro expect_registers added=0, except=none
    .set value, 0x1001
    .irp reg, ALL_REGISTERS
    .ifnc \reg, \except
    expect \reg, (value + \added)
    .endif
    .set value, value + 0x1001
    .endr
.endm
