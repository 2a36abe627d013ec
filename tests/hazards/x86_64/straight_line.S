/* One long block in a loop, so that a window nearly always opens and closes in the middle of it.
 * Every instruction is 4 bytes long. */
#include "hazard.inc"

function run_block
    mov ecx, 10000
    .globl block_start, block_end
block_start:
    .rept 1000
    imul rax, rax
    .endr
    sub rcx, 1
block_end:
    jnz block_start
end_function run_block

hazard_main run_block
