/* See rseq_counters.c. */
#include "hazard.inc"

#define CPU_ID 4    /* offsets in struct rseq */
#define SECTION 8
#define SIGNATURE 0x53053053

/* count_on_this_cpu(area, counters). It dawdles between load and store, to be preempted there. */
function count_on_this_cpu
retry:
    lea rax, [rip + descriptor]
    mov [rdi + SECTION], rax
section_start:
    mov eax, [rdi + CPU_ID]
    mov rdx, [rsi + rax * 8]
    mov ecx, 20
1:  pause
    loop 1b
    inc rdx
    mov [rsi + rax * 8], rdx
section_end:
end_function count_on_this_cpu

    .byte 0x0f, 0xb9, 0x3d      /* makes the signature an invalid instruction */
    .long SIGNATURE
abort:
    jmp retry

    .data
    .balign 32
descriptor:
    .long 0, 0
    .quad section_start, section_end - section_start, abort
