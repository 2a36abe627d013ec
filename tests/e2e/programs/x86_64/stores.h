/* Ways to write a word of code. Each may write the 64 bytes around it again, as they are. */
#pragma once

#include <stdint.h>
#include <string.h>

#define STORE(name, text)                                                               \
    static void name(uint32_t *place, uint32_t word)                                    \
    {                                                                                   \
        uint32_t row[] = {place[-3], place[-2], place[-1], word, place[1]};             \
        uint32_t *from = row;                                                           \
        __asm__ volatile(text                                                           \
                         : "+D"(place), "+S"(from), "+d"(word)                          \
                         :                                                              \
                         : "rax", "rcx", "r10", "r11", "xmm0", "xmm1", "cc", "memory"); \
    }

STORE(far_from_base, "sub $0x12345678, %%rdi; mov %%edx, 0x12345678(%%rdi)")
STORE(by_index, "lea -0x40000(%%rdi), %%r11; mov $0x10000, %%ecx; mov %%edx, (%%r11,%%rcx,4)")
STORE(by_frame_pointer, "xchg %%rdi, %%rbp; mov %%edx, (%%rbp); xchg %%rdi, %%rbp")
STORE(by_stack_pointer, "sub %%rsp, %%rdi; mov %%edx, (%%rsp,%%rdi)")
STORE(last_of_group, "mov -32(%%rdi), %%eax; mov %%eax, -32(%%rdi); mov %%edx, (%%rdi)")
STORE(after_base_moves, "lea -64(%%rsp), %%r10; mov (%%r10), %%eax; mov %%eax, (%%r10);"
                        "mov %%rdi, %%r10; mov %%edx, (%%r10)")
STORE(in_vector, "movups (%%rsi), %%xmm0; movups %%xmm0, -12(%%rdi)")
STORE(by_mask, "movd %%edx, %%xmm0; mov $-1, %%eax; movd %%eax, %%xmm1; maskmovdqu %%xmm1, %%xmm0;"
               "sfence")
STORE(by_arithmetic, "sub (%%rdi), %%edx; add %%edx, (%%rdi)")
STORE(by_pop, "sub $128, %%rsp; push 12(%%rsi); pop (%%rdi); add $128, %%rsp")
STORE(as_string, "mov %%edx, %%eax; stosl")
STORE(upward, "sub $12, %%rdi; mov $16, %%ecx; rep movsb")
STORE(downward, "add $16, %%rsi; add $4, %%rdi; mov $2, %%ecx; std; rep movsl; cld")
STORE(bit_by_bit, "xor (%%rdi), %%edx; add $0x100000, %%rdi;"
                  "1: bsf %%edx, %%eax; btr %%eax, %%edx; sub $0x800000, %%eax; btc %%eax, (%%rdi);"
                  "test %%edx, %%edx; jnz 1b")

#define CPU_STORES                                                                                \
    far_from_base, by_index, by_frame_pointer, by_stack_pointer, last_of_group, after_base_moves, \
        in_vector, by_mask, by_arithmetic, by_pop, as_string, upward, downward, bit_by_bit

/* perch cannot work out the address of the first, and runs the second natively. */
STORE(store_unseen, "addr32 mov %%edx, (%%edi)")
STORE(store_natively, ".byte 0x65, 0x90; mov %%edx, (%%rdi)")

/* With the stack pointer at the place. */
STORE(store_to_stack, "xchg %%rdi, %%rsp; mov %%edx, (%%rsp); xchg %%rdi, %%rsp")
