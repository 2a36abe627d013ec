/* The steps of floating-point and Advanced SIMD instructions. */
#include "arch/aarch64/flow.h"

static struct term destination(uint32_t word)
{
    return vector_at(word, FIELD_D, VECTOR_SIZE);
}

static size_t float_size(unsigned type)
{
    return type == 3 ? 2 : type ? 8 : 4;
}

static void convert(struct flow_list *list, struct term to, size_t size, struct term from)
{
    flow_mix(list, term_temporary(0, size), from, NO_TERM);
    flow_copy(list, to, term_temporary(0, size));
}

/* Also for fixed point. */
static void with_integer(uint32_t word, size_t size, struct flow_list *list)
{
    size_t integer_size = word >> 31 ? 8 : 4;
    unsigned kind = bits_at(word, 16, 3);
    bool is_move = kind >= 6 && bits_at(word, 20, 2) == 2;
    size_t offset = is_move && bits_at(word, 19, 1) ? 8 : 0;
    struct term integer = general_at(word, FIELD_N, integer_size);
    if (is_move && kind == 6)
        flow_copy(list, whole_general_at(word, FIELD_D),
                  term_part(vector_at(word, FIELD_N, 0), offset, size));
    else if (is_move)
        flow_copy(list, term_part(destination(word), offset, VECTOR_SIZE - offset), integer);
    else if (kind == 2 || kind == 3)
        convert(list, destination(word), size, integer);
    else
        convert(list, whole_general_at(word, FIELD_D), integer_size,
                vector_at(word, FIELD_N, size));
}

void a64_flow_of_floats(uint32_t word, struct flow_list *list)
{
    size_t size = float_size(bits_at(word, 22, 2));
    struct term first = vector_at(word, FIELD_N, size);
    struct term second = vector_at(word, FIELD_M, size);
    struct term result = term_temporary(0, size);
    if (bits_at(word, 24, 1)) {
        flow_mix(list, result, first, second);
        flow_add(list, PERCH_FLOW_MIX, destination(word), result, vector_at(word, FIELD_A, size));
    } else if (!bits_at(word, 21, 1) || !bits_at(word, 10, 6)) {
        with_integer(word, size, list);
    } else if (bits_at(word, 10, 2) == 1) {
        flow_mix(list, term_temporary(0, 1), first, second);
        a64_flow_select(word, list, ALL_FLAGS, term_temporary(0, 1), term_constant(0));
    } else if (bits_at(word, 10, 2) == 2) {
        flow_add(list, PERCH_FLOW_MIX, destination(word), first, second);
    } else if (bits_at(word, 10, 2) == 3) {
        a64_flow_select(word, list, destination(word), first, second);
    } else if (bits_at(word, 12, 1)) {
        flow_define(list, destination(word));
    } else if (bits_at(word, 13, 1)) {
        flow_mix(list, ALL_FLAGS, first, bits_at(word, 3, 1) ? NO_TERM : second);
    } else if (!bits_at(word, 15, 6)) {
        flow_copy(list, destination(word), first);
    } else {
        bool changes_type = bits_at(word, 17, 4) == 1;
        convert(list, destination(word), changes_type ? float_size(bits_at(word, 15, 2)) : size,
                first);
    }
}

static size_t vector_size(uint32_t word)
{
    bool is_scalar = bits_at(word, 28, 1);
    return bits_at(word, 30, 1) && !is_scalar ? VECTOR_SIZE : VECTOR_SIZE / 2;
}

/* dup, ins, smov and umov. */
static void copy_element(uint32_t word, struct flow_list *list)
{
    size_t size = (size_t)1 << __builtin_ctz(bits_at(word, 16, 5) | 8);
    size_t offset = align_down(bits_at(word, 17, 4), size);
    unsigned kind = bits_at(word, 11, 4);
    struct term source = vector_at(word, FIELD_N, 0);
    struct term element =
        kind == 1 || kind == 3 ? general_at(word, FIELD_N, size) : term_part(source, offset, size);
    struct term to = destination(word);
    if (bits_at(word, 29, 1)) {
        flow_copy(list, term_part(to, offset, size),
                  term_part(source, align_down(kind, size), size));
    } else if (kind == 3) {
        flow_copy(list, term_part(to, offset, size), element);
    } else if (kind == 5) {
        struct term wide = term_temporary(0, vector_size(word) / 2);
        flow_add(list, PERCH_FLOW_EXTEND, wide, element, NO_TERM);
        flow_copy(list, whole_general_at(word, FIELD_D), wide);
    } else if (kind == 7 || bits_at(word, 28, 1)) {
        flow_copy(list, kind == 7 ? whole_general_at(word, FIELD_D) : to, element);
    } else {
        flow_define(list, to);
        for (size_t at = 0; at < vector_size(word); at += size)
            flow_copy(list, term_part(to, at, size), element);
    }
}

/* From the two sources laid end to end. */
static void take(uint32_t word, struct flow_list *list, size_t to, size_t from, size_t size)
{
    size_t whole = vector_size(word);
    struct term source = vector_at(word, from < whole ? FIELD_N : FIELD_M, 0);
    flow_copy(list, term_part(destination(word), to, size), term_part(source, from % whole, size));
}

/* uzp, trn and zip. */
static void permute(uint32_t word, struct flow_list *list)
{
    size_t size = (size_t)1 << bits_at(word, 22, 2);
    size_t count = vector_size(word) / size;
    size_t part = bits_at(word, 14, 1);
    flow_define(list, destination(word));
    for (size_t i = 0; i < count; i++) {
        const size_t choices[] = {0, 2 * i + part, i % 2 * count + i / 2 * 2 + part,
                                  i % 2 * count + i / 2 + part * count / 2};
        take(word, list, i * size, choices[bits_at(word, 12, 2)] * size, size);
    }
}

static void extract(uint32_t word, struct flow_list *list)
{
    size_t whole = vector_size(word);
    size_t start = bits_at(word, 11, 4) % whole;
    flow_define(list, destination(word));
    take(word, list, 0, start, whole - start);
    if (start)
        take(word, list, whole - start, whole, start);
}

/* Those with three operands of one shape. Returns false for the ones that cross lanes or select. */
static bool by_lanes(uint32_t word, struct flow_list *list)
{
    static const uint8_t logic[8] = {PERCH_FLOW_AND, PERCH_FLOW_AND, PERCH_FLOW_OR, PERCH_FLOW_OR,
                                     PERCH_FLOW_XOR};
    unsigned kind = bits_at(word, 11, 5);
    unsigned variant = bits_at(word, 29, 1) << 2 | bits_at(word, 22, 2);
    bool is_float = kind >= 0x18;
    bool is_pairwise = kind == 0x14 || kind == 0x15 || kind == 0x17 ||
                       (variant >= 4 && (kind == 0x18 || kind == 0x1a || kind == 0x1e));
    struct term first = vector_at(word, FIELD_N, vector_size(word));
    struct term second = vector_at(word, FIELD_M, vector_size(word));
    bool is_twice = term_equals(first, second);
    if (is_pairwise || (kind == 3 && !logic[variant]))
        return false;
    if (kind == 3 && is_twice && variant != 0 && variant != 2)
        flow_define(list, destination(word));
    else if (kind == 3 && is_twice)
        flow_copy(list, destination(word), first);
    else if (kind == 3)
        flow_add(list, logic[variant], destination(word), first, second);
    else
        flow_add(list, PERCH_FLOW_MIX, destination(word), first, second)->lane =
            (uint8_t)(is_float ? 4U << variant % 2 : 1U << variant % 4);
    return true;
}

void a64_flow_of_vectors(uint32_t word, struct flow_list *list)
{
    struct term first = vector_at(word, FIELD_N, vector_size(word));
    bool has_one_source = IS(word, 0x0f2e0c00, 0x0e200800) || IS(word, 0x0f000400, 0x0f000400);
    if (IS(word, 0x9ff80400, 0x0f000400)) { /* with a constant; orr and bic keep the rest */
        if (bits_at(word, 12, 4) >= 12 || !bits_at(word, 12, 1))
            flow_define(list, destination(word));
    } else if (IS(word, 0x8fe08400, 0x0e000400)) {
        copy_element(word, list);
    } else if (IS(word, 0xbf208c00, 0x0e000800)) {
        permute(word, list);
    } else if (IS(word, 0xbfe08400, 0x2e000000)) {
        extract(word, list);
    } else if (IS(word, 0xdf3e0c00, 0x5e200800)) { /* scalar, with one source */
        size_t size = float_size(bits_at(word, 22, 1));
        convert(list, destination(word), size, vector_at(word, FIELD_N, size));
    } else if (!IS(word, 0x9f200400, 0x0e200400) || !by_lanes(word, list)) {
        flow_add(list, PERCH_FLOW_BLUR, destination(word), first,
                 has_one_source ? NO_TERM : vector_at(word, FIELD_M, vector_size(word)));
    }
}
