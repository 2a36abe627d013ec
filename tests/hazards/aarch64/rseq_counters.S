/* See rseq_counters.c. */
#include "hazard.inc"

#define CPU_ID 4    /* offsets in struct rseq */
#define SECTION 8
#define SIGNATURE 0xd428bc00

/* count_on_this_cpu(area, counters). It dawdles between load and store, to be preempted there. */
function count_on_this_cpu
retry:
    address_of x2, descriptor
    str x2, [x0, SECTION]
section_start:
    ldr w2, [x0, CPU_ID]
    ldr x3, [x1, x2, lsl 3]
    mov x4, 100
1:  sub x4, x4, 1
    cbnz x4, 1b
    add x3, x3, 1
    str x3, [x1, x2, lsl 3]
section_end:
end_function count_on_this_cpu

    .inst SIGNATURE
abort:
    b retry

    .data
    .balign 32
descriptor:
    .long 0, 0
    .quad section_start, section_end - section_start, abort
