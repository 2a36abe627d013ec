/* The statements that shadow tools have at nearly every instruction: tests that divert, and stores
 * of constants. They use only the two registers that are parked anyway. */
#include "arch/statement.h"
#include "arch/x86_64/x86_64.h"
#include "runtime/tools_abi.h"

#define DISTANCE SCRATCH /* from an address to its shadow */

/* In a shadow, or for an id of 0 in the slot. */
struct spot {
    uint64_t shadow;
    uint64_t displacement;
    uint8_t base;
    uint8_t index;
    uint8_t shift;
};

static bool add_index(struct spot *spot, const struct perch_value *reg, uint64_t shift)
{
    if (reg->kind != VALUE_REGISTER || reg->number == RSP || spot->index != NO_REG || shift > 3)
        return false;
    spot->index = (uint8_t)reg->number;
    spot->shift = (uint8_t)shift;
    return true;
}

static bool is_computed(const struct perch_value *value, enum perch_operator operation)
{
    return value->kind == VALUE_COMPUTED && value->number == operation;
}

static bool add_terms(struct spot *spot, const struct perch_value *sum)
{
    if (is_computed(sum, PERCH_ADD))
        return add_terms(spot, sum->right) && add_terms(spot, sum->left);
    if (is_computed(sum, PERCH_SHIFT_LEFT))
        return add_index(spot, sum->left, sum->right->number);
    if (sum->kind == VALUE_CONSTANT)
        spot->displacement += sum->number;
    else if (sum->kind == VALUE_REGISTER && spot->base == NO_REG)
        spot->base = (uint8_t)sum->number;
    else
        return add_index(spot, sum, 0);
    return true;
}

static bool is_fixed(const struct spot *spot)
{
    return spot->base == NO_REG && spot->index == NO_REG;
}

static bool read_spot(const struct perch_value *address, struct spot *out)
{
    *out = (struct spot){.base = NO_REG, .index = NO_REG};
    if (address->kind == VALUE_IN_SLOT) {
        out->displacement = address->number;
        return true;
    }
    out->shadow = address->number;
    return address->kind == VALUE_IN_SHADOW && add_terms(out, address->left) &&
           (is_fixed(out) || out->displacement + MIB(1024) < MIB(2048));
}

static bool is_ours(unsigned reg)
{
    return reg == DISTANCE || reg == SPARE;
}

/* The register that has this one's native value. */
static uint8_t fetch(struct emitter *e, uint8_t reg, enum reg if_parked)
{
    if (!is_ours(reg))
        return reg;
    x64_load(e, if_parked, home(reg));
    return (uint8_t)if_parked;
}

static void load_address(struct emitter *e, const struct spot *spot)
{
    uint8_t base = fetch(e, spot->base, SPARE);
    uint8_t index = fetch(e, spot->index, DISTANCE);
    x64_lea(e, SPARE, (struct mem){(int32_t)spot->displacement, base, index, spot->shift, false});
}

/* As in a lookup, the table's address divided by 8 has room for the index. */
static void load_distance(struct emitter *e, uint64_t shadow, enum reg address)
{
    addr_t table =
        e->environment->shadow_tables + (addr_t)shadow_number(shadow) * SHADOW_TABLE_SIZE;
    x64_rotate_right(e, SPARE, address, SHADOW_UNIT_BITS);
    x64_absolute(e, DISTANCE, table / sizeof(uint64_t));
    x64_move16(e, DISTANCE, SPARE);
    x64_load(e, DISTANCE, at_times_8(DISTANCE));
}

static bool is_scaled(const struct spot *spot)
{
    return shadow_granule_bits(spot->shadow) || shadow_byte_bits(spot->shadow);
}

static struct mem reach_scaled(struct emitter *e, const struct spot *spot, bool keeps_flags)
{
    const unsigned longest_scale = 3;
    unsigned granule = shadow_granule_bits(spot->shadow);
    unsigned bytes = shadow_byte_bits(spot->shadow);
    load_address(e, spot);
    if (!keeps_flags && bytes <= longest_scale) {
        x64_shift(e, X64_RIGHT, SPARE, (uint8_t)granule);
        return (struct mem){0, DISTANCE, SPARE, (uint8_t)bytes, false};
    }
    /* The low bits go round to the top, where scaling pushes them out. */
    x64_rotate_right(e, SPARE, SPARE, (uint8_t)granule);
    for (unsigned left = granule, scale; (scale = MIN(left, longest_scale)); left -= scale)
        x64_lea(e, SPARE, (struct mem){0, NO_REG, SPARE, (uint8_t)scale, false});
    x64_rotate_right(e, SPARE, SPARE, (uint8_t)((granule - bytes) % 64));
    return at_sum(DISTANCE, SPARE, 0);
}

static struct mem reach_unscaled(struct emitter *e, const struct spot *spot)
{
    int32_t displacement = (int32_t)spot->displacement;
    if (spot->index == NO_REG)
        return at_sum(fetch(e, spot->base, SPARE), DISTANCE, displacement);
    if (spot->base != NO_REG)
        x64_lea(e, DISTANCE, at_sum(fetch(e, spot->base, SPARE), DISTANCE, 0));
    return (struct mem){displacement, DISTANCE, fetch(e, spot->index, SPARE), spot->shift, false};
}

/* The operand that it returns may use the spare register. */
static struct mem reach(struct emitter *e, const struct spot *spot, bool keeps_flags)
{
    emit_borrow(e, SPARE);
    if (!spot->shadow)
        return in_slot(spot->displacement);
    emit_give_back(e, (reg_bit(spot->base) | reg_bit(spot->index)) &
                          ~(reg_bit(DISTANCE) | reg_bit(SPARE)));
    bool is_near_base =
        spot->index == NO_REG && spot->displacement + SHADOW_MARGIN / 2 < SHADOW_MARGIN;
    if (is_fixed(spot)) {
        const uint64_t *table =
            e->environment->own_shadow_tables + (size_t)shadow_number(spot->shadow) * SHADOW_UNITS;
        x64_absolute(e, SPARE,
                     table[shadow_unit(spot->displacement)] +
                         shadow_offset(spot->shadow, spot->displacement));
        return at(SPARE, 0);
    }
    if (!is_near_base) {
        emit_borrow(e, DISTANCE);
        load_address(e, spot);
        load_distance(e, spot->shadow, SPARE);
    } else if (e->shadow_at_hand != spot->shadow || e->shadow_base != spot->base) {
        emit_borrow(e, DISTANCE);
        load_distance(e, spot->shadow, fetch(e, spot->base, SPARE));
        e->shadow_at_hand = spot->shadow;
        e->shadow_base = spot->base;
    }
    return is_scaled(spot) ? reach_scaled(e, spot, keeps_flags) : reach_unscaled(e, spot);
}

static struct mem free_spare(struct emitter *e, struct mem operand)
{
    if (operand.base != SPARE && operand.index != SPARE)
        return operand;
    emit_borrow(e, DISTANCE);
    x64_lea(e, DISTANCE, operand);
    return at(DISTANCE, 0);
}

/* Whether an immediate will do for an operand of that size. */
static bool is_small(uint64_t constant, size_t size)
{
    return size < sizeof constant || fits_32((int64_t)constant);
}

static void store(struct emitter *e, struct mem to, uint64_t value, size_t size)
{
    bool has_register = size > 2 * sizeof value || !is_small(value, size);
    if (has_register) {
        to = free_spare(e, to);
        x64_absolute(e, SPARE, value);
    }
    for (size_t part = sizeof value; size; size -= part, to.displacement += (int32_t)part) {
        while (part > size)
            part /= 2;
        if (has_register)
            x64_store_sized(e, to, SPARE, part);
        else
            x64_store_constant(e, to, (int32_t)value, part);
    }
}

/* Whether some bits of a load are all zero, or not. */
struct test {
    struct spot spot;
    size_t size;
    const struct perch_value *mask; /* a constant, a word of the slot, or NULL */
    bool wants_zero;
};

static bool read_test(const struct perch_value *value, struct test *out)
{
    *out =
        (struct test){.wants_zero = is_computed(value, PERCH_EQUAL) &&
                                    value->right->kind == VALUE_CONSTANT && !value->right->number};
    value = out->wants_zero ? value->left : value;
    if (is_computed(value, PERCH_AND)) {
        const struct perch_value *mask = out->mask = value->right;
        value = value->left;
        if (mask->kind != VALUE_CONSTANT &&
            !(mask->kind == VALUE_LOAD && mask->left->kind == VALUE_IN_SLOT))
            return false;
    }
    out->size = value->number;
    return value->kind == VALUE_LOAD && read_spot(value->left, &out->spot);
}

static void load_mask(struct emitter *e, const struct perch_value *mask)
{
    if (mask->kind == VALUE_CONSTANT)
        x64_absolute(e, SPARE, mask->number);
    else
        x64_load_sized(e, SPARE, in_slot(mask->left->number), mask->number);
}

static addr_t divert_aside(struct emitter *e, unsigned copy)
{
    struct emitter aside = emit_aside(e);
    addr_t address = emit_address(&aside);
    emit_diversion(&aside, copy);
    return address;
}

static void divert_by_flags(struct emitter *e, const struct test *test, unsigned copy)
{
    const struct perch_value *mask = test->mask;
    struct mem operand = reach(e, &test->spot, false);
    if (!mask) {
        x64_compare_with_zero(e, operand, test->size);
    } else if (mask->kind == VALUE_CONSTANT && is_small(mask->number, test->size)) {
        x64_test_constant(e, operand, (int32_t)mask->number, test->size);
    } else {
        operand = free_spare(e, operand);
        load_mask(e, mask);
        x64_test_sized(e, operand, SPARE, test->size);
    }
    x64_branch(e, test->wants_zero ? IF_ZERO : IF_NOT_ZERO, aim_at(divert_aside(e, copy)));
}

static void divert_keeping_flags(struct emitter *e, const struct test *test, unsigned copy)
{
    struct mem operand = reach(e, &test->spot, true);
    emit_borrow(e, RCX);
    x64_load_sized(e, RCX, operand, test->size);
    if (test->mask) {
        load_mask(e, test->mask);
        x64_extract_bits(e, RCX, RCX, SPARE);
    }
    if (test->wants_zero)
        x64_jump_if_rcx_zero(e, divert_aside(e, copy));
    else
        x64_jump_unless_zero(e, at(RCX, 0), divert_aside(e, copy));
}

/* A scaled address is worked out twice, and the second time there is one register for it. */
static bool is_within_reach(const struct spot *spot)
{
    return !is_scaled(spot) || !is_ours(spot->index);
}

bool x64_emit_quickly(struct emitter *e, const struct ir_op *op)
{
    const struct statement *statement = op->statement;
    const struct perch_value *const *operands = statement->operands;
    bool stores = statement->kind == STATEMENT_STORE || statement->kind == STATEMENT_FILL;
    struct test test;
    if (e->is_gate || emit_has_cursor(e) || e->state.is_stashed || !__builtin_cpu_supports("bmi2"))
        return false;
    if (statement->kind == STATEMENT_DIVERT && read_test(statement->condition, &test) &&
        is_within_reach(&test.spot)) {
        e->state.flags |= op->flags_unused ? POINT_FLAGS_DEAD : 0;
        (op->flags_unused ? divert_by_flags : divert_keeping_flags)(e, &test,
                                                                    (unsigned)statement->number);
        return true;
    }
    if (!stores || statement->condition || operands[1]->kind != VALUE_CONSTANT ||
        !read_spot(operands[0], &test.spot) || !is_within_reach(&test.spot))
        return false;
    bool keeps_flags = !op->flags_unused || !is_scaled(&test.spot);
    e->state.flags |= keeps_flags ? 0 : POINT_FLAGS_DEAD;
    store(e, reach(e, &test.spot, keeps_flags), operands[1]->number, statement->number);
    return true;
}
