/* One long block in a loop, so that a window often opens and closes in the middle of it. */
#include "hazard.inc"

function run_block
    mov x1, 10000
    .globl block_start, block_end
block_start:
    .rept 4000
    mul x0, x0, x0
    .endr
    subs x1, x1, 1
block_end:
    b.ne block_start
end_function run_block

hazard_main run_block
