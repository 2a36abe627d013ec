/* More code than the smallest cache can hold. Each round runs the next part of it. */
#include "hazard.inc"

#define PART_BYTES 16384
#define PARTS 1024
#define COPY_SP 0x910003e0 /* mov x0, sp */

parts:
    .rept PARTS
    .fill PART_BYTES / 4 - 1, 4, COPY_SP
    ret
    .endr

run_next_part:
    address_of x1, place
    ldr w0, [x1]
    add w0, w0, PART_BYTES
    and w0, w0, PARTS * PART_BYTES - 1
    str w0, [x1]
    address_of x1, parts
    add x0, x0, x1
jump_to_part:
    br x0

hazard_main run_next_part

    .bss
    .balign 4
place:
    .long 0
