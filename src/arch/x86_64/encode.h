/* The instructions that perch emits, one function each, destination first.
 * Only the tests, sahf and the arithmetic other than lea change the arithmetic flags.
 */
#pragma once

#include "arch/backend.h"
#include "arch/x86_64/registers.h"

enum {
    NO_REG = 0xff
};

/* A memory operand. */
struct mem {
    int32_t displacement;
    uint8_t base;
    uint8_t index;
    uint8_t shift; /* the index is scaled by 1 << shift */
    bool in_slot;  /* relative to the GS base */
};

static inline struct mem at(enum reg base, int32_t displacement)
{
    return (struct mem){displacement, (uint8_t)base, NO_REG, 0, false};
}

static inline struct mem at_sum(enum reg base, enum reg index, int32_t displacement)
{
    return (struct mem){displacement, (uint8_t)base, (uint8_t)index, 0, false};
}

static inline struct mem at_times_8(enum reg index)
{
    return (struct mem){0, NO_REG, (uint8_t)index, 3, false};
}

static inline struct mem in_slot_at_times_8(enum reg index, size_t offset)
{
    return (struct mem){(int32_t)offset, NO_REG, (uint8_t)index, 3, true};
}

static inline struct mem in_slot(size_t offset)
{
    return (struct mem){(int32_t)offset, NO_REG, NO_REG, 0, true};
}

static inline struct mem in_slot_at(enum reg index, ptrdiff_t offset)
{
    return (struct mem){(int32_t)offset, (uint8_t)index, NO_REG, 0, true};
}

#define SLOT(field) in_slot(IN_SLOT(field))

static inline struct mem home(unsigned reg)
{
    return in_slot(home_of(reg));
}

static inline bool fits_32(int64_t value)
{
    return value == (int32_t)value;
}

/* Whether the next few instructions can reach the address with 32 bits. */
bool x64_reaches(const struct emitter *e, addr_t address);

void x64_move16(struct emitter *e, enum reg to, enum reg from); /* keeps the upper bits */
void x64_zero_extend8(struct emitter *e, enum reg to, enum reg from);
void x64_zero_extend16(struct emitter *e, enum reg to, enum reg from);
void x64_sign_extend16(struct emitter *e, enum reg to, enum reg from);
void x64_absolute(struct emitter *e, enum reg to, uint64_t value); /* never RIP-relative */
void x64_load(struct emitter *e, enum reg to, struct mem from);
void x64_lea(struct emitter *e, enum reg to, struct mem from);
void x64_store(struct emitter *e, struct mem to, enum reg from);
void x64_store_constant8(struct emitter *e, struct mem to, uint8_t value);
void x64_increment(struct emitter *e, struct mem word);
void x64_decrement(struct emitter *e, struct mem word);
void x64_decrement_register(struct emitter *e, enum reg reg);
void x64_not(struct emitter *e, enum reg reg);
void x64_swap_bytes32(struct emitter *e, enum reg reg);
void x64_test(struct emitter *e, enum reg reg);
void x64_test16(struct emitter *e, enum reg reg);
void x64_push(struct emitter *e, enum reg reg);
void x64_push_constant(struct emitter *e, int32_t value);
void x64_push_from(struct emitter *e, struct mem from);
void x64_pop(struct emitter *e, enum reg reg);
void x64_pop_to(struct emitter *e, struct mem to);
void x64_read_cs(struct emitter *e, enum reg to);
void x64_read_ss(struct emitter *e, enum reg to);
void x64_pushf(struct emitter *e);
void x64_lodsb(struct emitter *e);
void x64_set_direction(struct emitter *e, bool is_backward);
addr_t x64_skip_unless_bits(struct emitter *e, enum reg reg, uint8_t bits); /* for cpu_land */
void x64_rdtsc(struct emitter *e);
void x64_ret(struct emitter *e);
void x64_iret(struct emitter *e);
void x64_nops(struct emitter *e, size_t size);
void x64_call_register(struct emitter *e, enum reg reg);
void x64_call_through(struct emitter *e, struct mem pointer);
void x64_jump_through(struct emitter *e, struct mem pointer);

/* For statements and gates. These do change the flags, but for the moves. */
enum x64_operation {
    X64_OR = 0x0b,
    X64_AND = 0x23,
    X64_SUBTRACT = 0x2b,
    X64_XOR = 0x33,
    X64_COMPARE = 0x3b,
    X64_MULTIPLY = 0x0faf,
};

enum x64_shift {
    X64_LEFT = 4,
    X64_RIGHT = 5,
    X64_RIGHT_SIGNED = 7,
};

void x64_operate(struct emitter *e, enum x64_operation operation, enum reg left, enum reg right);
void x64_shift(struct emitter *e, enum x64_shift shift, enum reg reg, uint8_t amount);
void x64_test_sized(struct emitter *e, struct mem left, enum reg right, size_t size);
void x64_test_constant(struct emitter *e, struct mem left, int32_t right, size_t size);
void x64_compare_with_zero(struct emitter *e, struct mem left, size_t size);
void x64_store_constant(struct emitter *e, struct mem to, int32_t value, size_t size);

/* These two need BMI2, and keep the flags. */
void x64_rotate_right(struct emitter *e, enum reg to, enum reg from, uint8_t amount);
void x64_extract_bits(struct emitter *e, enum reg to, enum reg from, enum reg mask);
void x64_set_if(struct emitter *e, unsigned condition, enum reg to); /* its low byte */
void x64_lea32(struct emitter *e, enum reg to, struct mem from);
void x64_load_sized(struct emitter *e, enum reg to, struct mem from, size_t size);
void x64_store_sized(struct emitter *e, struct mem to, enum reg from, size_t size);
void x64_load_thread_pointer(struct emitter *e, enum reg to);
void x64_read_fs_into_rcx(struct emitter *e);
void x64_lahf(struct emitter *e);
void x64_sahf(struct emitter *e);
void x64_add_to_al(struct emitter *e, uint8_t amount);

/* Direct branches: condition codes as encoded, and two more. */
enum {
    IF_OVERFLOW = 0x0,
    IF_BELOW = 0x2,
    IF_ZERO = 0x4,
    IF_NOT_ZERO = 0x5,
    IF_ABOVE = 0x7,
    IF_SIGN = 0x8,
    IF_LESS = 0xc,
    IF_GREATER = 0xf,
    ALWAYS = 0x10,
    CALL = 0x11
};

/* Returns the site. */
addr_t x64_branch(struct emitter *e, unsigned condition, struct aim aim);

/* Branches on rcx, which keep the flags, and cost no taken branch to fall through where the CPU
 * allows. They stay in the arena. The second computes the address into rcx. */
void x64_jump_if_rcx_zero(struct emitter *e, addr_t destination);
void x64_jump_unless_zero(struct emitter *e, struct mem address, addr_t destination);

/* As cpu_skip. */
addr_t x64_skip_unless_zero(struct emitter *e, struct mem address);
