/* Exclusive sequences as compilers and libraries write them. Each adds 1 to the word at `place`. */

.macro add_plainly place, value, status
1:  ldxr x\value, [x\place]
    add x\value, x\value, 1
    stxr w\status, x\value, [x\place]
    cbnz w\status, 1b
.endm

/* The branch within the sequence leaves it when another thread was quicker. */
.macro add_by_swapping place, old, new, status
0:  ldr x\old, [x\place]
    add x\new, x\old, 1
1:  ldaxr x\status, [x\place]
    cmp x\status, x\old
    b.ne 0b
    stlxr w\status, x\new, [x\place]
    cbnz w\status, 1b
.endm

/* The same as musl has it, where the branch within is taken to reach the store. */
.macro add_by_turning place, old, new, status
0:  ldr x\old, [x\place]
    b 2f
1:  add x\new, x\old, 1
    stlxr w\status, x\new, [x\place]
    cbz w\status, 3f
2:  ldaxr x\status, [x\place]
    cmp x\status, x\old
    b.eq 1b
    b 0b
3:
.endm

/* The word after it is the lock. */
.macro add_under_lock place, value, status
    add x\place, x\place, 8
    mov x\value, 1
1:  ldaxr x\status, [x\place]
    cbnz x\status, 1b
    stxr w\status, x\value, [x\place]
    cbnz w\status, 1b
    ldr x\value, [x\place, -8]
    add x\value, x\value, 1
    str x\value, [x\place, -8]
    stlr xzr, [x\place]
    sub x\place, x\place, 8
.endm

.macro add_to_pair place, low, high, status
1:  ldaxp x\low, x\high, [x\place]
    add x\low, x\low, 1
    stlxp w\status, x\low, x\high, [x\place]
    cbnz w\status, 1b
.endm

#define ADDED_TO_EACH 2

/* Adds to each of four words, 16 bytes apart from x0 on: once with ordinary registers, and once
 * with those that perch borrows. */
function add_exclusively
    .cfi_startproc
    mov x18, x0
    add_plainly 0, 1, 2
    add_by_swapping 18, 15, 16, 17
    add x0, x0, 16
    add x15, x18, 16
    add_under_lock 0, 1, 2
    add_under_lock 15, 18, 16
    add x0, x0, 16
    add x16, x15, 16
    add_to_pair 0, 1, 2, 3
    add_to_pair 16, 17, 18, 15
    add x0, x0, 16
    add x18, x16, 16
    add_by_turning 0, 1, 2, 3
    add_by_turning 18, 17, 15, 16
end_function add_exclusively
    .cfi_endproc
