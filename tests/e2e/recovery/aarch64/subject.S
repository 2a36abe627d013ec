/* Brings out every kind of sequence under every kind of layout. It checks nothing itself: its own
 * native run is the standard. Registers keep changing, so that a stale copy of one shows. */
#include "assembly.inc"
#include "subject_layout.h"

#include <sys/syscall.h>

/* The first round misses, and the later ones run linked code. */
#define ROUNDS 3

/* The unwind table is what makes each of these a region of its own. */
.macro begin name
\name:
    .cfi_startproc
.endm

.macro end
    .cfi_endproc
.endm

.macro push_link
    str x30, [sp, -16]!
.endm

.macro pop_link
    ldr x30, [sp], 16
.endm

/* Changes the registers, and keeps the flags. */
.macro touch regs:vararg
    .ifnb \regs
    .irp reg, \regs
    add x\reg, x\reg, x28
    .endr
    .endif
.endm

.macro conditionals tested, busy:vararg
    mov x29, 2
1:  touch \busy
    subs x29, x29, 1
    b.ne 1b
    tbz x\tested, 3, 2f
    touch 1
    touch \busy
2:  tbnz x\tested, 3, 3f
    touch 1
    touch \busy
3:  b 5f
4:  touch \busy
    b 6f
5:  b 4b
6:
.endm

.macro relative_operands to, busy:vararg
    adrp x\to, value64
    touch \busy
    adr x\to, _start
    ldr x\to, literal
    ldr d0, literal
    fmov x1, d0
.endm

.macro calls busy:vararg
    touch \busy
    bl stir
    touch \busy
    bl leaf_behind
    bl spilling_leaf
    adr x30, leaf_behind
    touch \busy
    blr x30
    bl return_through_another
    nop
    touch \busy
    bl return_further
    nop                         /* skipped, but what follows is still found */
.endm

.macro exits busy:vararg
    touch \busy
    mov x8, SYS_getuid
    svc 0
    touch \busy
    hint 0x7f                   /* one that nobody has defined only runs natively */
.endm

/* Loops weigh enough to get the busy registers a layout that suits them. */
.macro begin_busy name, heavy, busy:vararg
begin \name
    .if \heavy
1:  touch \busy
    cbz x28, 1b
    cbz x28, 1b
2:  touch \busy
3:  touch \busy
4:  touch \busy
    cbz x28, 4b
    cbz x28, 3b
    cbz x28, 2b
    .endif
.endm

.macro test_round bit, label
    address_of x29, rounds
    ldrb w29, [x29]
    tbz w29, \bit, \label
.endm

/* Every way through and out of a region, with the busy registers in use around each. */
.macro tour name, heavy, tested, busy:vararg
begin_busy \name, \heavy, \busy
    push_link
    conditionals \tested, \busy
    calls \busy
    pop_link
    touch \busy
    b \name\()_operands
end

begin_busy \name\()_operands, \heavy, \busy
    relative_operands \tested, \busy
    test_round 0, \name\()_exits
    adr x\tested, \name\()_exits
    br x\tested
end

begin_busy \name\()_exits, \heavy, \busy
    test_round 1, 5f
    exits \busy
5:  touch \busy
    tbnz w29, 1, just_return
    touch \busy
    ret
end
.endm

.macro write_vector descriptor
    mov x8, SYS_writev
    mov x0, \descriptor
    address_of x1, vector
    mov x2, 2
    svc 0
.endm

    .globl _start
begin _start
    fill_registers
round:
    .irp name, plain, light, cursor_busy, scratch_busy, base_busy, four_busy, all_busy, stores
    bl \name
    .endr
    .irp name, exclusives, return_through_another, collide, rebind
    adr x0, \name               /* a direct call would copy them */
    blr x0
    nop
    .endr
    address_of x0, rounds
    ldrb w1, [x0]
    subs w1, w1, 1
    strb w1, [x0]
    b.ne round

    write_vector SUBJECT_PIPE
    write_vector -1
    mov x8, SYS_prctl           /* runs natively, and fails */
    mov x0, -1
    svc 0
    eor xzr, x0, x1, ror 43     /* the notice of perch/annotate.h */
    sub sp, sp, 256             /* where no call has been made */
    mov x30, 0                  /* zero is also what an empty mirror holds */
    ret
end

begin leaf_behind
    touch 1
    ret
end

    tour plain, 0, 2
    tour light, 0, 16, 15, 16, 17, 18
    tour cursor_busy, 1, 15, 15
    tour scratch_busy, 1, 17, 16, 17
    tour base_busy, 1, 18, 18
    tour four_busy, 1, 0, 15, 16, 17, 18

/* The base and the cursor have moved to the first two registers, and are pushed out of those too. */
begin all_busy
    mov x29, 1
1:  touch 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27
    cbz x29, 1b
    cbz x29, 1b
    add x0, x0, x1
    tbz x0, 3, 2f
    nop
2:  tbnz x1, 3, 3f
    nop
3:  touch 1
    ret
end

/* Through the registers that the screen borrows. */
begin stores
    .irp reg, 15, 17, 18
    address_of x\reg, value64
    str x1, [x\reg]
    str x28, [x\reg, 8]
    mov w16, 1
    str x17, [x\reg, w16, uxtw 3]
    .endr
    ret
    .skip 400                   /* too long to be copied */
end

begin exclusives
    address_of x18, value64
1:  ldxr x15, [x18]
    add x15, x15, x28
    stxr w16, x15, [x18]
    cbnz w16, 1b
2:  ldaxr x17, [x18]
    cbz x17, 2b
    stlxr w16, x28, [x18]
    cbnz w16, 2b
3:  ldxr x0, [x18]
    cbnz x0, 4f
    stxr w1, x0, [x18]
4:  clrex
    b 6f
5:  stlxr w16, x28, [x18]
    cbz w16, 7f
6:  ldaxr x17, [x18]
    cbnz x17, 5b
7:  ret
end

/* Changes all that perch borrows, and the flags. */
begin stir
    touch 0, 15, 16, 17, 18
    adcs x1, x1, x18
    ret
    .skip 400                   /* too long to be copied */
end

begin spilling_leaf
    push_link
    pop_link
    ret
end

/* In odd rounds it skips an instruction. */
begin return_through_another
    address_of x2, rounds
    ldrb w2, [x2]
    and x2, x2, 1
    add x2, x30, x2, lsl 2
    ret x2
end

begin return_further
    add x30, x30, 4
    ret
end

begin just_return
    ret
end

literal:
    .quad 0x0123456789abcdef

/* As in a PLT. It is copied into its caller, and also runs by itself. */
begin stub
    adrp x16, binding
    ldr x17, [x16, :lo12:binding]
    add x16, x16, :lo12:binding
    br x17
end

begin rebind
    push_link
    .irp target, leaf_behind, just_return, leaf_behind
    adr x0, \target
    adrp x1, binding
    str x0, [x1, :lo12:binding]
    bl stub
    adr x0, stub
    blr x0
    .endr
    pop_link
    ret
end

/* The targets share a chain in both tables. */
begin collide
    push_link
    .irp target, colliding_0, colliding_1, colliding_2
    adr x17, \target
    blr x17
    adr x16, \target
    bl jump_to_x16
    .endr
    pop_link
    ret
end

begin jump_to_x16
    br x16
end

.macro colliding index
    .org SUBJECT_MIDDLE - 0x100 + \index * 0x10000
begin colliding_\index
    add x1, x1, \index + 1
    ret
end
.endm

    colliding 0
    colliding 1
    colliding 2

    .data
    .balign 0x10000
memory:
    .fill SUBJECT_STACK_SIZE / 8, 8, 0x5a5a5a5a
value64:
    .quad 0x0123456789abcdef, 0
binding:
    .quad leaf_behind
vector:
    .quad value64, 5, value64, 7
rounds:
    .byte ROUNDS
    .org memory + SUBJECT_MEMORY_SIZE
