/* The instructions that perch emits, destination first. Only a64_write_flags changes the flags. */
#pragma once

#include "arch/aarch64/decode.h"
#include "arch/backend.h"

#define NOP 0xd503201fU
#define ISB 0xd5033fdfU
#define JUMP 0x14000000U
#define CALL 0x94000000U

void a64_put(struct emitter *e, uint32_t word);
void a64_put_with(struct emitter *e, uint32_t word, unsigned d, unsigned n, unsigned m);

/* These two take the stack pointer for register 31. The amount has 12 bits, perhaps shifted by 12.
 */
void a64_add_constant(struct emitter *e, unsigned to, unsigned from, int32_t amount);
static inline void a64_move_with_sp(struct emitter *e, unsigned to, unsigned from)
{
    a64_add_constant(e, to, from, 0);
}

void a64_add(struct emitter *e, unsigned to, unsigned left, unsigned right);
void a64_subtract_low16(struct emitter *e, unsigned to, unsigned left, unsigned right,
                        unsigned shift);
void a64_exclusive_or(struct emitter *e, unsigned to, unsigned left, unsigned right);

/* Put the low bits of a register at a position. The first keeps the others, and the second clears
 * them. */
void a64_insert_bits(struct emitter *e, unsigned to, unsigned from, unsigned position,
                     unsigned count);
void a64_shift_bits(struct emitter *e, unsigned to, unsigned from, unsigned position,
                    unsigned count);

/* Whether cpu_constant would take one instruction. */
bool a64_is_simple_constant(const struct emitter *e, uint64_t value);

void a64_load(struct emitter *e, unsigned to, unsigned base, int32_t offset);
void a64_store(struct emitter *e, unsigned base, int32_t offset, unsigned from);
void a64_load_pair(struct emitter *e, unsigned first, unsigned second, unsigned base,
                   int32_t offset);
void a64_store_pair(struct emitter *e, unsigned base, int32_t offset, unsigned first,
                    unsigned second);
void a64_store_byte(struct emitter *e, unsigned base, int32_t offset, unsigned from);
void a64_store_byte_and_advance(struct emitter *e, unsigned base, int32_t amount, unsigned from);

void a64_read_ticks(struct emitter *e, unsigned to);
void a64_read_flags(struct emitter *e, unsigned to);
void a64_write_flags(struct emitter *e, unsigned from);

void a64_jump_register(struct emitter *e, unsigned reg);
void a64_call_register(struct emitter *e, unsigned reg);
void a64_return_register(struct emitter *e, unsigned reg);

/* Conditional branches, as words whose distance does not matter. */
static inline uint32_t if_zero(unsigned reg)
{
    return 0xb4000000 | reg;
}

static inline uint32_t if_not_zero(unsigned reg)
{
    return 0xb5000000 | reg;
}

static inline uint32_t if_bit_set(unsigned reg, unsigned bit)
{
    return 0x37000000 | bit / 32 << 31 | bit % 32 << 19 | reg;
}

/* NOP for one that is always taken. */
uint32_t a64_opposite(uint32_t branch);

/* Emits a direct branch of any kind, at any distance, and returns its site. */
addr_t a64_branch(struct emitter *e, uint32_t branch, struct aim aim);

bool a64_reaches(const struct emitter *e, addr_t destination);

/* As cpu_skip, with a conditional branch. */
addr_t a64_skip_if(struct emitter *e, uint32_t branch);

/* A direct branch or a literal load with another distance, which must fit. */
uint32_t a64_with_distance(uint32_t word, uint64_t distance);
