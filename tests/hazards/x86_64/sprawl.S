/* More code than the smallest cache can hold. Each round runs the next part of it. */
#include "hazard.inc"

#define PART_BYTES 16384
#define PARTS 1024
#define LONG_LEA 0x24848d48 /* lea rax, [rsp], in eight bytes */

parts:
    .rept PARTS
    .fill PART_BYTES / 8 - 1, 8, LONG_LEA
    ret
    .skip 7
    .endr

run_next_part:
    mov eax, [rip + place]
    add eax, PART_BYTES
    and eax, PARTS * PART_BYTES - 1
    mov [rip + place], eax
    lea rcx, [rip + parts]
    add rax, rcx
jump_to_part:
    jmp rax

hazard_main run_next_part

    .bss
place:
    .long 0
