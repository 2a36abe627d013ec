/* See exclusive_counters.c. */
#include "hazard.inc"
#include "exclusives.inc"

/* With a store on either side of its branch, this one can only run natively. */
function add_on_either_side
1:  ldxr x1, [x0]
    add x1, x1, 1
    tbz x1, 0, 2f
    stxr w2, x1, [x0]
    cbnz w2, 1b
    b 3f
2:  stxr w2, x1, [x0]
    cbnz w2, 1b
3:
end_function add_on_either_side
