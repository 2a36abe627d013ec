/* Both return their argument. What follows the first looks like padding. */
    .text
    .balign 16
    .globl tight, after_tight
    .type tight, @function
tight:
    mov %edi, %eax
    ret
    .size tight, . - tight

    .type after_tight, @function
after_tight:
    .byte 0x0f, 0x1f, 0x44, 0, 0
    mov %edi, %eax
    ret
    .size after_tight, . - after_tight

/* As the end of a jump's operand, that NOP leads to here. So it must become another NOP. */
    .bss
    .skip 8 << 20

    .section .note.GNU-stack, "", @progbits
