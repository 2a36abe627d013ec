#pragma once

#include "arch/aarch64/registers.h"
#include "arch/isa.h"

#include <string.h>

/* The encodings of a class of instructions. */
struct pattern {
    uint32_t mask;
    uint32_t value;
};

static inline bool matches(uint32_t word, struct pattern pattern)
{
    return (word & pattern.mask) == pattern.value;
}

#define IS(word, ...) matches(word, (struct pattern){__VA_ARGS__})

#define BRANCH_OR_CALL 0x7c000000, 0x14000000
#define BRANCH_ON_FLAGS 0xff000000, 0x54000000
#define BRANCH_ON_ZERO 0x7e000000, 0x34000000
#define BRANCH_ON_BIT 0x7e000000, 0x36000000
#define ADDRESS 0x1f000000, 0x10000000 /* adr and adrp */
#define LITERAL_LOAD 0x3b000000, 0x18000000

#define SVC 0xd4000001U
#define NOTICE 0xcac1ac1fU /* eor xzr, x0, x1, ror #43 */

/* Where instructions name registers. */
enum {
    FIELD_D = 0,
    FIELD_N = 5,
    FIELD_A = 10,
    FIELD_M = 16,
};

static inline unsigned bits_at(uint32_t word, unsigned low, unsigned count)
{
    return word >> low & ((1U << count) - 1);
}

static inline uint64_t sign_extend(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (value ^ sign) - sign;
}

static inline unsigned register_at(uint32_t word, unsigned field)
{
    return bits_at(word, field, 5);
}

static inline uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Of a direct branch or a literal load: where it has its distance, in instructions. */
struct distance_field {
    unsigned low;
    unsigned count;
};

static inline struct distance_field distance_field_of(uint32_t word)
{
    if (IS(word, BRANCH_OR_CALL))
        return (struct distance_field){0, 26};
    return (struct distance_field){5, IS(word, BRANCH_ON_BIT) ? 14 : 19};
}

/* `uses` is exact but for the stack pointer, which it leaves out. `writes` has all of those that
 * the instruction may write. */
void a64_decode(struct bytes code, addr_t pc, struct insn *out);

/* operands.c: false unless the word is of a class that is known to run anywhere. */
bool a64_find_registers(uint32_t word, regset_t *out);

/* view.c, flow.c and syntax.c */
void a64_flow(const struct insn *insn, const struct insn_view *view, struct flow_list *out);
void a64_view(const struct insn *insn, struct insn_view *out);
bool a64_parse_operand(const char *text, struct written_operand *out);
