/* As for x86-64. */
#pragma once

#include <stdint.h>
#include <sys/auxv.h>

#define STORE(name, text)                                                                        \
    static void name(uint32_t *place, uint32_t word)                                             \
    {                                                                                            \
        __asm__ volatile(".arch armv8.2-a+sve\n mov x0, %0; mov w1, %w1;" text                   \
                         :                                                                       \
                         : "r"(place), "r"(word)                                                 \
                         : "x0", "x1", "x2", "x3", "x15", "x16", "x17", "x18", "v0", "v1", "cc", \
                           "memory");                                                            \
    }

STORE(far_from_base, "sub x0, x0, 0x3000; str w1, [x0, 0x3000]")
STORE(by_index, "add x18, x0, 0x40000; mov w17, -0x10000; str w1, [x18, w17, sxtw 2]")
STORE(by_frame_pointer, "mov x2, x29; mov x29, x0; str w1, [x29]; mov x29, x2")
STORE(last_of_group, "ldur w2, [x0, -32]; stur w2, [x0, -32]; str w1, [x0]")
STORE(after_base_moves, "sub x0, x0, 128; ldr w2, [x0]; str w2, [x0], 128; str w1, [x0]")
STORE(in_pair, "ldur w2, [x0, -4]; stp w2, w1, [x0, -4]!")
STORE(in_vector, "ldur q0, [x0, -12]; mov v0.s[3], w1; stur q0, [x0, -12]")
STORE(exclusively, "1: ldxr w2, [x0]; stxr w3, w1, [x0]; cbnz w3, 1b")
STORE(in_scalable,
      "ptrue p0.s, vl1; dup z0.s, w1; addvl x0, x0, -3; st1w z0.s, p0, [x0, 3, mul vl]")
STORE(in_scalable_by_index, "ptrue p0.s, vl1; dup z0.s, w1; sub x0, x0, 0x40000; mov x2, 0x10000; "
                            "st1w z0.s, p0, [x0, x2, lsl 2]")
STORE(scattered, "ptrue p0.d, vl1; dup z0.d, x1; dup z1.d, x0; st1w z0.d, p0, [z1.d]")

static void in_any_vector(uint32_t *place, uint32_t word)
{
    (getauxval(AT_HWCAP) & HWCAP_SVE ? in_scalable : in_vector)(place, word);
}

static void by_any_index(uint32_t *place, uint32_t word)
{
    (getauxval(AT_HWCAP) & HWCAP_SVE ? in_scalable_by_index : by_index)(place, word);
}

#define CPU_STORES                                                                       \
    far_from_base, by_index, by_frame_pointer, last_of_group, after_base_moves, in_pair, \
        in_vector, exclusively, in_any_vector, by_any_index

static void store_unseen(uint32_t *place, uint32_t word)
{
    (getauxval(AT_HWCAP) & HWCAP_SVE ? scattered : in_vector)(place, word);
}

STORE(store_natively, "1: ldxr w2, [x0]; adr x2, 1b; stxr w3, w1, [x0]; cbnz w3, 1b")
STORE(store_to_stack, "sub x0, x0, 4; mov x2, sp; mov sp, x0; str w1, [sp, 4]; mov sp, x2")
