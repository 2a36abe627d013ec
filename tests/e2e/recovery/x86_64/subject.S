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

/* Changes the registers, and keeps the flags. */
.macro touch regs:vararg
    .ifnb \regs
    .irp reg, \regs
    lea \reg, [\reg + 2 * \reg + 0x1357]
    .endr
    .endif
.endm

.macro conditionals busy:vararg
    mov ecx, 2
1:  touch \busy
    loop 1b                     /* a ring check with live flags */
    jrcxz 2f
    ud2
2:  mov cl, 3
    jrcxz 2b
3:  touch \busy
    dec ecx                     /* keeps the carry */
    jnz 3b
    mov cl, 2
4:  touch \busy
    sub ecx, 1                  /* a ring check with dead flags, fused with its branch */
    jnz 4b
    mov cl, 2
5:  add rbx, rdx                /* and one that is not */
    touch \busy
    loopne 5b
    js 6f
    touch rcx
6:  jc 7f                       /* follows no copied instruction */
    touch rdx
    touch \busy
7:  jmp 8f
10: touch \busy
    jmp 11f
8:  touch \busy
    jmp 10b
11: jmp 12f                     /* needs no code */
12: test rsp, rsp
    jz 13f                      /* its count waits until the flags are dead */
    touch rdx
    touch \busy
    add rbx, rdx
13:
.endm

.macro relative_operands busy:vararg
    mov rax, [rip + value64]
    touch \busy
    add [rip + value64], rsi    /* rules out the first choice of a base */
    adc dword ptr [rip + value64], 0x12345
    lea rdx, [rip + value64]
    xor r10, [rip + value64]
    .byte 0x49, 0x13, 0x3d      /* adc rdi, with a REX.B that means nothing */
    .long value64 - . - 4
    touch \busy
    vmovq xmm0, qword ptr [rip + value64]
    .byte 0xc4, 0xc1, 0x79, 0xd4, 0x0d /* vpaddq xmm1, xmm0, with VEX.B likewise */
    .long value64 - . - 4
    vmovq rdx, xmm1
    push [rip + value64]
    pop [rip + value64 + 8]
.endm

.macro calls busy:vararg
    touch \busy
    call stir
    touch \busy
    call leaf_behind
    call far_leaf
    lea rax, [rip + leaf_behind]
    touch \busy
    call rax
    call [rip + leaf_pointer]
    push rbx
    call pop_argument
    touch \busy
    call return_further
    nop                         /* skipped, but what follows is still found */
.endm

.macro exits busy:vararg
    mov eax, SYS_getuid
    touch \busy
    syscall
    touch \busy
    .byte 0x65, 0x90            /* with a GS prefix, even a nop only runs natively */
.endm

/* Loops weigh enough to get the busy registers a layout that suits them. */
.macro begin_busy name, heavy, busy:vararg
begin \name
    .if \heavy
1:  touch \busy
2:  touch \busy
3:  touch \busy
    cmp rsp, 0
    je 3b
    je 2b
    je 1b
    .endif
.endm

/* Every way through and out of a region, with the busy registers in use around each. */
.macro tour name, heavy, busy:vararg
begin_busy \name, \heavy, \busy
    mov [rsp - 8], rbx
    mov [rsp - 128], rdx
    conditionals \busy
    calls \busy
    touch \busy
    jmp \name\()_operands
end

begin_busy \name\()_operands, \heavy, \busy
    relative_operands \busy
    test byte ptr [rip + rounds], 1
    jz \name\()_exits
    touch \busy
    jmp [rip + \name\()_pointer]
end

begin_busy \name\()_exits, \heavy, \busy
    test byte ptr [rip + rounds], 2
    jz 4f
    exits \busy
4:  touch \busy
    jnz far_return
    touch \busy
    ret
end

    .pushsection .rodata
\name\()_pointer:
    .quad \name\()_exits
    .popsection
.endm

.macro write_vector descriptor
    mov eax, SYS_writev
    mov edi, \descriptor
    lea rsi, [rip + vector]
    mov edx, 2
    syscall
.endm

    .globl _start
begin _start
    fill_registers WIDE
round:
    .irp name, plain, light, cursor_busy, scratch_busy, both_busy, all_busy
    call \name
    .endr
    call far_loop
    .irp name, far_loop, plain_far_loop /* a direct call would copy them */
    lea rax, [rip + \name]
    call rax
    .endr
    call light_stores
    call busy_stores
    call crowded_loop
    call crowded_jump
    call counted_loop
    call collide
    call rebind
    call far_caller
    /* The runtime needs the direction flag clear, and must put it back. */
    pushfq
    xor dword ptr [rsp], 0x400
    popfq
    dec byte ptr [rip + rounds]
    jnz round

    write_vector SUBJECT_PIPE
    write_vector -1
    mov eax, SYS_prctl          /* runs natively, and fails */
    mov edi, -1
    syscall
    .quad 0x6863727037841f0f    /* the notice of perch/annotate.h */
    call return_to_zero
    ud2
end

begin leaf_behind
    touch rcx, rax
    ret
end

/* Out of reach, the operand's base is still borrowed when the loop's check borrows another. */
begin_busy far_loop, 1, r10
4:  cmp rsp, [rip + value64]
    je 4b
    ret
end

begin plain_far_loop
4:  cmp rsp, [rip + value64]
    je 4b
    ret
end

    tour plain, 0
    tour light, 0, r10, r11
    tour cursor_busy, 1, r11
    tour scratch_busy, 1, r10
    tour both_busy, 1, r10, r11
    tour all_busy, 1, r8, r9, r10, r11, r12, r13, r14, r15

/* Through the registers that the screen borrows. */
.macro stores name, heavy, busy:vararg
begin_busy \name, \heavy, \busy
    .irp reg, rcx, r10, r11
    lea \reg, [rip + value64]
    mov [\reg], rbx
    mov [\reg + 8], rdx
    mov eax, 1
    mov [\reg + 8 * rax], r11
    .endr
    bts [r11], rax
    ret
end
.endm

    stores light_stores, 0
    stores busy_stores, 1, r10, r11

/* The cursor has moved to another register, and the loop pushes it out of that one too. */
begin_busy crowded_loop, 1, r10, r11
    mov ecx, 3
4:  touch r8, r9, r12, r13, r14, r15
    dec ecx
    jnz 4b
    ret
end

/* The loop is counted before an instruction that takes back both borrowed registers. */
begin counted_loop
    mov ecx, 2
1:  touch r10
    touch r11
    loop 1b
    .rept 12
    call [rip + leaf_pointer]
    .endr
    ret
end

/* The layout is the standard one, and the jump finds the cursor pushed out. */
begin crowded_jump
    touch r11
    jmp [rip + leaf_pointer]
end

/* Changes all fifteen registers and the flags. */
begin stir
    touch ALL_REGISTERS
    adc rdx, rbp
    ret
end

begin pop_argument
    ret 8
end

begin return_further
    inc qword ptr [rsp]
    ret
end

/* Zero is also what an empty mirror holds. */
begin return_to_zero
    mov qword ptr [rsp], 0
    ret
end

/* As in a PLT. It is copied into its caller, and also runs by itself. */
begin stub
    jmp [rip + binding]
end

begin rebind
    .irp target, leaf_behind, far_leaf, leaf_behind
    lea rax, [rip + \target]
    mov [rip + binding], rax
    call stub
    lea rax, [rip + stub]
    call rax
    .endr
    ret
end

/* The targets share a chain in both tables. */
begin collide
    .irp target, colliding_0, colliding_1, colliding_2
    lea r11, [rip + \target]
    call r11
    lea r10, [rip + \target]
    call jump_to_r10
    .endr
    ret
end

begin jump_to_r10
    jmp r10
end

.macro colliding index
    .org SUBJECT_MIDDLE - 0x100 + \index * 0x10000
begin colliding_\index
    lea rcx, [rcx + \index + 1]
    ret
end
.endm

    colliding 0
    colliding 1
    colliding 2

/* These are in the second arena. */
begin far_leaf
    touch r11
    ret
end

begin far_return
    ret
end

begin far_caller
    call stir
    jmp leaf_behind
end

    .data
    .balign 4096
memory:
    .fill SUBJECT_STACK_SIZE / 8, 8, 0x5a5a5a5a
value64:
    .quad 0x0123456789abcdef, 0
leaf_pointer:
    .quad far_leaf
binding:
    .quad leaf_behind
vector:
    .quad value64, 5, value64, 7
rounds:
    .byte ROUNDS
    .org memory + SUBJECT_MEMORY_SIZE
