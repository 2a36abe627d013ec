/* The runtime's view of AArch64. */
#pragma once

#include "arch/aarch64/frame.h"
#include "arch/aarch64/mirror.h"

enum {
    CPU_SP = SP,
    CPU_FP = FRAME,
    CPU_SYSCALL_NUMBER = X8,
    CPU_SYSCALL_RESULT = X0,
    CPU_PUSHED_BY_CALL = 0,
    CPU_NOTICE_SIZE = INSN_SIZE,
};

#define CPU_SYSCALL_ARGUMENTS A64_SYSCALL_ARGUMENTS
#define CPU_ARGUMENTS          \
    {                          \
        0, 1, 2, 3, 4, 5, 6, 7 \
    }

/* It may be signed. */
static inline addr_t cpu_plain_address(addr_t return_address)
{
    return return_address % (UINT64_C(1) << 48);
}

static inline addr_t cpu_return_address(const struct slot *slot, addr_t pushed)
{
    (void)pushed;
    return cpu_plain_address(slot->regs[LINK]);
}

/* The condition is as instructions encode it. */
static inline bool cpu_condition_holds(uint64_t flags, unsigned condition)
{
    bool overflow = flags >> 28 & 1;
    bool carry = flags >> 29 & 1;
    bool zero = flags >> 30 & 1;
    bool sign = flags >> 31 & 1;
    const bool holds[] = {
        zero, carry, sign, overflow, carry && !zero, sign == overflow, sign == overflow && !zero};
    return condition / 2 >= COUNT_OF(holds) || holds[condition / 2] != condition % 2;
}

static inline bool cpu_repeats_downward(const struct slot *slot)
{
    (void)slot;
    return false;
}

static inline uint64_t cpu_ticks(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

#define WITH_VECTORS ".arch armv8-a+sve\n"
#define SIXTEEN "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define THIRTY_TWO SIXTEEN ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define EACH(numbers, instruction) ".irp n," numbers "\n" instruction "\n.endr\n"

static inline bool has_feature(const struct slot *slot, uint32_t feature)
{
    return slot_config(slot)->cpu_features & feature;
}

/* In the kernel's order: the vectors, the predicates, and the first-fault register. That can only
 * be read into a predicate, which is then not the program's. So from there on they count as parked.
 */
static inline void store_vectors(struct slot *slot, void *place, uint32_t meanwhile)
{
    __asm__ volatile(
        WITH_VECTORS EACH(THIRTY_TWO,
                          "str z\\n, [%0, #\\n, mul vl]") "addvl %0, %0, #16; addvl %0, %0, "
                                                          "#16\n" EACH(SIXTEEN,
                                                                       "str p\\n, [%0, #\\n, mul "
                                                                       "vl]") "str %w2, %1; rdffr "
                                                                              "p0.b; str p0, [%0, "
                                                                              "#16, mul vl]; str "
                                                                              "%w3, %1"
        : "+&r"(place), "=m"(slot->has_parked_vectors)
        : "r"(meanwhile), "r"(VECTORS_PARKED)
        : "memory");
}

static inline void unpark_vectors(struct slot *slot)
{
    char *place = (char *)slot + SLOT_VECTORS;
    __asm__ volatile(
        WITH_VECTORS EACH(
            THIRTY_TWO,
            "ldr z\\n, [%0, #\\n, mul vl]") "addvl %0, %0, #16; addvl %0, %0, #16\n"
                                            "ldr p0, [%0, #16, mul vl]; wrffr p0.b\n" EACH(
                                                SIXTEEN, "ldr p\\n, [%0, #\\n, mul vl]")
        : "+r"(place)
        :
        : "memory");
    slot->has_parked_vectors = VECTORS_IN_PLACE;
}

/* The program may be in the middle of SVE code, and a system call would cut its vectors short. */
__attribute__((noinline, unused)) static int64_t
cpu_syscall(struct slot *slot, uint64_t number, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    bool has_vectors = has_feature(slot, FEATURE_SVE);
    if (has_vectors)
        store_vectors(slot, (char *)slot + SLOT_VECTORS, VECTORS_PARKED_BUT_FFR);
    register uint64_t x8 __asm__("x8") = number;
    register uint64_t x0 __asm__("x0") = a;
    register uint64_t x1 __asm__("x1") = b;
    register uint64_t x2 __asm__("x2") = c;
    register uint64_t x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    int64_t result = (int64_t)x0;
    if (has_vectors)
        unpark_vectors(slot);
    return result;
}

/* To a tool's compiler, the base is a register like any other. */
static inline void cpu_after_handler(const struct slot *slot)
{
    __asm__ volatile("mov x18, %0" : : "r"(slot));
}

static inline void cpu_relax(void)
{
    __asm__ volatile("yield");
}

#define READ_REGISTER(name)                                            \
    ({                                                                 \
        uint64_t value_;                                               \
        __asm__ volatile(WITH_VECTORS "mrs %0, " name : "=r"(value_)); \
        value_;                                                        \
    })

static inline uint64_t whole_pstate(const struct slot *slot)
{
    return slot->flags | (has_feature(slot, FEATURE_DIT) ? READ_REGISTER("s3_3_c4_c2_5") : 0) |
           (has_feature(slot, FEATURE_SSBS) ? READ_REGISTER("s3_3_c4_c2_6") : 0) |
           (has_feature(slot, FEATURE_MTE) ? READ_REGISTER("s3_3_c4_c2_7") : 0);
}

static inline void frame_floats(struct frame *frame)
{
    frame->floats.fpsr = (uint32_t)READ_REGISTER("fpsr");
    frame->floats.fpcr = (uint32_t)READ_REGISTER("fpcr");
    __asm__ volatile(WITH_VECTORS EACH(THIRTY_TWO, "str q\\n, [%0, #\\n * 16]")
                     :
                     : "r"(frame->floats.vregs)
                     : "memory");
}

/* The last system call has left a copy in the slot, which serves meanwhile. */
static inline void frame_vectors(struct frame *frame, struct slot *slot)
{
    uint64_t length;
    __asm__(WITH_VECTORS "rdvl %0, #1" : "=r"(length));
    uint32_t size = (uint32_t)align_up(SVE_SIG_CONTEXT_SIZE(length / 16), 16);
    frame->extra = (struct extra_context){
        {EXTRA_MAGIC, sizeof frame->extra}, (uintptr_t)&frame->scalable, size + 16, {0}};
    frame->end = (struct _aarch64_ctx){0};
    frame->scalable = (struct sve_context){.head = {SVE_MAGIC, size}, .vl = (uint16_t)length};
    frame->vectors[(size - sizeof frame->scalable) / sizeof *frame->vectors] = 0;
    store_vectors(slot, frame->vectors, VECTORS_PARKED);
}

/* Returns to native code with no help. */
__attribute__((noinline, unused)) static addr_t cpu_leave(struct slot *slot)
{
    struct frame frame;
    cpu_syscall(slot, SYS_rt_sigprocmask, SIG_BLOCK, 0, (uintptr_t)frame.mask, sizeof *frame.mask);
    frame_begin(&frame);
    for (size_t i = 0; i < A64_REGISTERS; i++)
        ((volatile uint64_t *)frame.regs)[i] = slot->regs[i];
    frame.pc = slot->pc;
    frame.pstate = whole_pstate(slot);
    frame_floats(&frame);
    if (has_feature(slot, FEATURE_SVE))
        frame_vectors(&frame, slot);
    /* A tracer that stops the thread here will take x0 for the first argument of its own last call.
     */
    __asm__ volatile("mov sp, %0; mov x0, %1; mov x8, %2; svc 0"
                     :
                     : "r"(&frame), "r"(slot->first_argument), "i"(SYS_rt_sigreturn)
                     : "x0", "x8", "memory");
    __builtin_unreachable();
}
