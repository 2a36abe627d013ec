/* Both return their argument. What follows the first looks like padding. */
    .text
    .balign 16
    .globl tight, after_tight
    .type tight, %function
tight:
    ret
    .size tight, . - tight

    .type after_tight, %function
after_tight:
    nop
    ret
    .size after_tight, . - after_tight

    .section .note.GNU-stack, "", %progbits
