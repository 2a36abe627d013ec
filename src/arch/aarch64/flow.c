/* The steps of instructions on general registers. */
#include "arch/aarch64/flow.h"
#include "arch/aarch64/operands.h"

static size_t size_of(uint32_t word)
{
    return word >> 31 ? 8 : 4;
}

static struct term operand_at(uint32_t word, unsigned field)
{
    return general_at(word, field, size_of(word));
}

static struct term operand_or_sp(uint32_t word, unsigned field, size_t size)
{
    return term_in(PERCH_IN_REGISTER, register_at(word, field), size);
}

/* A zero register has no size of its own, so the result goes through a temporary that has. */
static void set_result(uint32_t word, struct flow_list *list, struct term result)
{
    flow_copy(list, whole_general_at(word, FIELD_D), term_part(result, 0, size_of(word)));
}

static unsigned flags_tested_by(unsigned condition)
{
    static const uint8_t sets[8] = {
        PERCH_FLAG_ZERO,
        PERCH_FLAG_CARRY,
        PERCH_FLAG_SIGN,
        PERCH_FLAG_OTHER,
        PERCH_FLAG_CARRY | PERCH_FLAG_ZERO,
        PERCH_FLAG_LESS,
        PERCH_FLAG_LESS | PERCH_FLAG_ZERO,
    };
    return sets[condition / 2];
}

void a64_flow_select(uint32_t word, struct flow_list *list, struct term to, struct term if_so,
                     struct term otherwise)
{
    struct perch_flow *step = flow_add(list, PERCH_FLOW_SELECT, to, if_so, otherwise);
    step->condition = (uint8_t)bits_at(word, 12, 4);
    step->tested = (uint8_t)flags_tested_by(step->condition);
}

/* With `may_be_sp`, so is the destination unless it sets the flags. */
static void add_or_subtract(uint32_t word, struct flow_list *list, struct term right,
                            bool may_be_sp)
{
    enum perch_deed deed = bits_at(word, 30, 1) ? PERCH_FLOW_SUBTRACT : PERCH_FLOW_ADD;
    bool sets_flags = bits_at(word, 29, 1);
    struct term left =
        may_be_sp ? operand_or_sp(word, FIELD_N, size_of(word)) : operand_at(word, FIELD_N);
    if (may_be_sp && !sets_flags) {
        flow_add(list, deed, operand_or_sp(word, FIELD_D, 8), left, right);
        return;
    }
    if (deed == PERCH_FLOW_SUBTRACT && term_equals(left, right))
        left = right = term_constant(0);
    struct term result = flow_compute(list, 0, deed, left, right);
    set_result(word, list, result);
    if (sets_flags && deed == PERCH_FLOW_SUBTRACT)
        flow_add(list, PERCH_FLOW_COMPARE, ALL_FLAGS, left, right);
    else if (sets_flags)
        flow_add(list, PERCH_FLOW_TEST_SUM, ALL_FLAGS, result, NO_TERM);
}

static void logical(uint32_t word, struct flow_list *list, struct term right)
{
    static const enum perch_deed deeds[] = {PERCH_FLOW_AND, PERCH_FLOW_OR, PERCH_FLOW_XOR,
                                            PERCH_FLOW_AND};
    unsigned kind = bits_at(word, 29, 2);
    struct term left = operand_at(word, FIELD_N);
    if (deeds[kind] == PERCH_FLOW_XOR && term_equals(left, right))
        left = right = term_constant(0);
    struct term result = flow_compute(list, 0, deeds[kind], left, right);
    set_result(word, list, result);
    if (kind == 3)
        flow_add(list, PERCH_FLOW_TEST, ALL_FLAGS, result, NO_TERM);
}

static uint64_t ones(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

/* A run of ones, rotated within an element, which is repeated. */
static uint64_t pattern_of(uint32_t word)
{
    unsigned code = bits_at(word, 22, 1) << 6 | (~bits_at(word, 10, 6) & 63);
    unsigned element = 1U << (31 - __builtin_clz(code | 2));
    unsigned rotation = bits_at(word, 16, 6) % element;
    uint64_t run = ones(bits_at(word, 10, 6) % element + 1);
    uint64_t pattern = (run >> rotation | run << (element - rotation) % 64) & ones(element);
    for (; element < 64; element *= 2)
        pattern |= pattern << element;
    return pattern;
}

/* The field goes up to the top, and from there down to its place. */
static void bit_field(uint32_t word, struct flow_list *list)
{
    unsigned bits = 8 * (unsigned)size_of(word);
    unsigned rotation = bits_at(word, 16, 6) % bits;
    unsigned top = bits_at(word, 10, 6) % bits;
    unsigned up = bits - 1 - top;
    unsigned down = top >= rotation ? up + rotation : rotation - 1 - top;
    unsigned kind = bits_at(word, 29, 2);
    struct term field =
        flow_compute(list, 0, PERCH_FLOW_SHIFT_LEFT, operand_at(word, FIELD_N), term_constant(up));
    flow_compute(list, 0, kind ? PERCH_FLOW_SHIFT_RIGHT : PERCH_FLOW_SHIFT_SIGNED, field,
                 term_constant(down));
    if (kind == 1) {
        uint64_t place = (UINT64_MAX << up & ones(bits)) >> down;
        flow_compute(list, 0, PERCH_FLOW_OR, field,
                     flow_compute(list, 1, PERCH_FLOW_AND, operand_at(word, FIELD_D),
                                  term_constant(~place)));
    }
    set_result(word, list, field);
}

static void extract(uint32_t word, struct flow_list *list)
{
    uint64_t low = bits_at(word, 10, 6);
    struct term result = flow_compute(list, 0, PERCH_FLOW_SHIFT_RIGHT, operand_at(word, FIELD_M),
                                      term_constant(low));
    if (low)
        flow_compute(list, 0, PERCH_FLOW_OR, result,
                     flow_compute(list, 1, PERCH_FLOW_SHIFT_LEFT, operand_at(word, FIELD_N),
                                  term_constant(8 * size_of(word) - low)));
    set_result(word, list, result);
}

static void move_wide(uint32_t word, struct flow_list *list)
{
    struct term to = whole_general_at(word, FIELD_D);
    unsigned part = bits_at(word, 21, 2);
    uint64_t value = (uint64_t)bits_at(word, 5, 16) << 16 * part;
    if (bits_at(word, 29, 2) == 3) {
        set_result(word, list, to);
        flow_define(list, term_part(to, (size_t)2 * part, 2));
    } else {
        set_result(word, list, term_constant(bits_at(word, 30, 1) ? value : ~value));
    }
}

static bool with_constant(const struct insn *insn, uint32_t word, struct flow_list *list)
{
    if (IS(word, ADDRESS))
        flow_copy(list, whole_general_at(word, FIELD_D), term_constant(insn->target));
    else if (IS(word, 0x1f800000, 0x11000000))
        add_or_subtract(word, list,
                        term_constant(bits_at(word, 10, 12) << 12 * bits_at(word, 22, 1)), true);
    else if (IS(word, 0x1f800000, 0x12000000))
        logical(word, list, term_constant(pattern_of(word)));
    else if (IS(word, 0x1f800000, 0x12800000))
        move_wide(word, list);
    else if (IS(word, 0x1f800000, 0x13000000))
        bit_field(word, list);
    else if (IS(word, 0x7f800000, 0x13800000))
        extract(word, list);
    else
        return false;
    return true;
}

static struct term shift_by(unsigned kind, struct flow_list *list, struct term value,
                            struct term amount)
{
    return flow_compute(list, 1, PERCH_FLOW_SHIFT_LEFT + kind, value, amount);
}

static struct term shifted(uint32_t word, struct flow_list *list)
{
    struct term value = operand_at(word, FIELD_M);
    unsigned amount = bits_at(word, 10, 6);
    return amount ? shift_by(bits_at(word, 22, 2), list, value, term_constant(amount)) : value;
}

static struct term inverted(struct flow_list *list, struct term value)
{
    return flow_compute(list, 1, PERCH_FLOW_XOR, value, term_constant(UINT64_MAX));
}

static struct term widened(struct flow_list *list, unsigned temporary, struct term value,
                           size_t size, bool is_signed)
{
    struct term wide = term_temporary(temporary, size);
    flow_add(list, is_signed ? PERCH_FLOW_EXTEND : PERCH_FLOW_COPY, wide, value, NO_TERM);
    return wide;
}

static struct term extended(uint32_t word, struct flow_list *list)
{
    struct term value =
        general_at(word, FIELD_M, MIN((size_t)1 << bits_at(word, 13, 2), size_of(word)));
    if (value.datum.size < size_of(word))
        value = widened(list, 1, value, size_of(word), bits_at(word, 15, 1));
    return bits_at(word, 10, 3) ? shift_by(0, list, value, term_constant(bits_at(word, 10, 3)))
                                : value;
}

static void add_with_carry(uint32_t word, struct flow_list *list)
{
    struct term sum = term_temporary(0, size_of(word));
    flow_mix(list, sum, term_flags(PERCH_FLAG_CARRY), NO_TERM);
    flow_compute(list, 0, PERCH_FLOW_MULTIPLY, sum, operand_at(word, FIELD_N));
    flow_compute(list, 0, PERCH_FLOW_MULTIPLY, sum, operand_at(word, FIELD_M));
    set_result(word, list, sum);
    if (bits_at(word, 29, 1))
        flow_add(list, PERCH_FLOW_TEST_SUM, ALL_FLAGS, sum, NO_TERM);
}

static void compare_if(uint32_t word, struct flow_list *list)
{
    struct term right = bits_at(word, 11, 1) ? term_constant(register_at(word, FIELD_M))
                                             : operand_at(word, FIELD_M);
    struct term flags = term_temporary(0, 1);
    if (!bits_at(word, 30, 1))
        right = flow_compute(list, 1, PERCH_FLOW_SUBTRACT, term_constant(0), right);
    flow_add(list, PERCH_FLOW_COMPARE, flags, operand_at(word, FIELD_N), right);
    a64_flow_select(word, list, ALL_FLAGS, flags, term_constant(0));
}

static void select_register(uint32_t word, struct flow_list *list)
{
    struct term other = operand_at(word, FIELD_M);
    struct term result = term_temporary(0, size_of(word));
    if (bits_at(word, 30, 1))
        other = inverted(list, other);
    if (bits_at(word, 10, 1))
        other = flow_compute(list, 1, PERCH_FLOW_ADD, other, term_constant(1));
    a64_flow_select(word, list, result, operand_at(word, FIELD_N), other);
    set_result(word, list, result);
}

static void multiply(uint32_t word, struct flow_list *list)
{
    size_t size = bits_at(word, 21, 1) ? 4 : size_of(word);
    bool is_signed = !bits_at(word, 23, 1);
    struct term left = widened(list, 0, general_at(word, FIELD_N, size), size_of(word), is_signed);
    struct term right = widened(list, 1, general_at(word, FIELD_M, size), size_of(word), is_signed);
    struct term product = flow_compute(list, 0, PERCH_FLOW_MULTIPLY, left, right);
    set_result(word, list,
               flow_compute(list, 0, bits_at(word, 15, 1) ? PERCH_FLOW_SUBTRACT : PERCH_FLOW_ADD,
                            operand_at(word, FIELD_A), product));
}

static void with_one_source(uint32_t word, struct flow_list *list)
{
    unsigned kind = bits_at(word, 10, 3);
    struct term value = operand_at(word, FIELD_N);
    enum perch_deed deed = kind == 4 ? PERCH_FLOW_COUNT_HIGH_ZEROS : PERCH_FLOW_MIX;
    if (kind && kind < 4)
        set_result(word, list, flow_swap_bytes(list, value, MIN((size_t)1 << kind, size_of(word))));
    else
        set_result(word, list,
                   flow_compute(list, 0, kind ? deed : PERCH_FLOW_REVERSE_BITS, value, NO_TERM));
}

static bool with_registers(uint32_t word, struct flow_list *list)
{
    if (IS(word, 0x1f000000, 0x0a000000))
        logical(word, list,
                bits_at(word, 21, 1) ? inverted(list, shifted(word, list)) : shifted(word, list));
    else if (IS(word, 0x1f200000, 0x0b000000))
        add_or_subtract(word, list, shifted(word, list), false);
    else if (IS(word, 0x1f200000, 0x0b200000))
        add_or_subtract(word, list, extended(word, list), true);
    else if (IS(word, 0x1fe0fc00, 0x1a000000))
        add_with_carry(word, list);
    else if (IS(word, 0x1fe00000, 0x1a400000))
        compare_if(word, list);
    else if (IS(word, 0x1fe00000, 0x1a800000))
        select_register(word, list);
    else if (IS(word, 0x7fe0f000, 0x1ac02000))
        set_result(word, list,
                   shift_by(bits_at(word, 10, 2), list, operand_at(word, FIELD_N),
                            operand_at(word, FIELD_M)));
    else if (IS(word, 0x7fe0f800, 0x1ac00800))
        set_result(word, list,
                   flow_compute(list, 0, PERCH_FLOW_MIX, operand_at(word, FIELD_N),
                                operand_at(word, FIELD_M)));
    else if (IS(word, 0x7fffe000, 0x5ac00000))
        with_one_source(word, list);
    else if (IS(word, 0x7f400000, 0x1b000000))
        multiply(word, list);
    else
        return false;
    return true;
}

static void branch(const struct insn *insn, uint32_t word, const struct insn_view *view,
                   struct flow_list *list)
{
    struct term tested = operand_at(word, FIELD_D);
    if (IS(word, BRANCH_ON_FLAGS))
        tested = term_flags(flags_tested_by(bits_at(word, 0, 4)));
    else if (IS(word, BRANCH_ON_BIT))
        tested =
            flow_compute(list, 0, PERCH_FLOW_AND, whole_general_at(word, FIELD_D),
                         term_constant(UINT64_C(1) << (word >> 31 << 5 | bits_at(word, 19, 5))));
    if (insn->branch == BRANCH_CONDITIONAL)
        flow_add(list, PERCH_FLOW_DECIDE, NO_TERM, tested, NO_TERM);
    if (insn->branch == BRANCH_INDIRECT_CALL || insn->branch == BRANCH_INDIRECT_JUMP)
        flow_add(list, PERCH_FLOW_ADDRESS, NO_TERM,
                 term_in(PERCH_IN_REGISTER, view->target_register, 8), NO_TERM);
    if (insn->branch == BRANCH_CALL || insn->branch == BRANCH_INDIRECT_CALL)
        flow_define(list, term_in(PERCH_IN_REGISTER, LINK, 8));
}

/* What it writes is blurred from what it reads. SVE's registers begin with the older ones. */
static void any_other(uint32_t word, const struct insn_view *view, struct flow_list *list)
{
    bool is_scalable = IS(word, 0x1e000000, 0x04000000);
    struct term sum = term_constant(0);
    for (regset_t left = is_scalable ? 0 : view->reads & ~reg_bit(SP); left && view->writes;
         left &= left - 1) {
        struct term reg = term_in(PERCH_IN_REGISTER, (unsigned)__builtin_ctz(left), 8);
        flow_add(list, PERCH_FLOW_BLUR, term_temporary(0, 8), reg, sum);
        sum = term_temporary(0, 8);
    }
    for (regset_t left = view->writes & ~reg_bit(SP); left; left &= left - 1)
        flow_copy(list, term_in(PERCH_IN_REGISTER, (unsigned)__builtin_ctz(left), 8), sum);
    if (view->operand_count)
        flow_define(list, term_of_access(view, 0));
    if (is_scalable)
        flow_define(list, vector_at(word, FIELD_D, VECTOR_SIZE));
    if (is_scalable || IS(word, 0xffffffe0, 0xd51b4200) || IS(word, 0x1fe00000, 0x1a000000))
        flow_define(list, ALL_FLAGS);
}

void a64_flow(const struct insn *insn, const struct insn_view *view, struct flow_list *out)
{
    uint32_t word = word_at(insn->bytes);
    flow_add_addresses(out, view, SP);
    if (insn->branch != BRANCH_NONE)
        branch(insn, word, view, out);
    else if (IS(word, LOADS_AND_STORES))
        a64_flow_of_access(word, view, out);
    else if (IS(word, 0x5e000000, 0x1e000000))
        a64_flow_of_floats(word, out);
    else if (IS(word, 0x0e000000, 0x0e000000))
        a64_flow_of_vectors(word, out);
    else if (IS(word, 0xfffff01f, 0xd503201f)) /* hints, which at most sign a register */
        return;
    else if (!with_constant(insn, word, out) && !with_registers(word, out))
        any_other(word, view, out);
}
