/* The steps of instructions of the vector and floating-point units. Their families go by name. */
#include "arch/x86_64/operands.h"

#include <fnmatch.h>
#include <string.h>

enum {
    HALF = 8,
    BLOCK = 16, /* most shuffles keep to each of these */
};

struct vector_insn {
    struct flow_list *list;
    struct term to;
    struct term
        first; /* of the last two operands before any constant; the old forms have only two */
    struct term last;
    uint64_t constant;
    size_t size; /* of the destination */
    size_t lane;
};

static void take(const struct vector_insn *v, size_t to, struct term from, size_t offset,
                 size_t size)
{
    flow_copy(v->list, term_part(v->to, to, size), term_part(from, offset, size));
}

static void move(const struct vector_insn *v)
{
    flow_copy(v->list, v->to, v->last);
}

static bool is_between_registers(const struct vector_insn *v)
{
    return v->to.datum.holder == PERCH_IN_VECTOR && v->last.datum.holder == PERCH_IN_VECTOR;
}

static void start_from_first(const struct vector_insn *v)
{
    if (v->to.datum.holder == PERCH_IN_VECTOR)
        flow_copy(v->list, v->to, term_part(v->first, 0, MAX(v->size, (size_t)BLOCK)));
}

static void move_scalar(const struct vector_insn *v)
{
    if (!is_between_registers(v))
        return move(v);
    start_from_first(v);
    take(v, 0, v->last, 0, v->lane);
}

static void move_low(const struct vector_insn *v)
{
    start_from_first(v);
    take(v, 0, v->last, is_between_registers(v) ? HALF : 0, HALF);
}

static void move_high(const struct vector_insn *v)
{
    bool stores = v->to.datum.holder != PERCH_IN_VECTOR;
    start_from_first(v);
    take(v, stores ? 0 : HALF, v->last, stores ? HALF : 0, HALF);
}

static void duplicate(const struct vector_insn *v)
{
    flow_define(v->list, v->to);
    for (size_t at = 0; at < v->size; at += HALF)
        take(v, at, v->last, align_down(at, BLOCK), HALF);
}

static void broadcast(const struct vector_insn *v)
{
    size_t each = v->last.datum.holder == PERCH_IN_MEMORY ? v->last.datum.size : v->lane;
    flow_define(v->list, v->to);
    for (size_t at = 0; at < v->size; at += each)
        take(v, at, v->last, 0, each);
}

static void interleave(const struct vector_insn *v, size_t half)
{
    flow_define(v->list, v->to);
    for (size_t at = 0; at < v->size; at += v->lane) {
        size_t index = at % BLOCK / v->lane;
        take(v, at, index % 2 ? v->last : v->first,
             align_down(at, BLOCK) + half + index / 2 * v->lane, v->lane);
    }
}

static void interleave_low(const struct vector_insn *v)
{
    interleave(v, 0);
}

static void interleave_high(const struct vector_insn *v)
{
    interleave(v, HALF);
}

static void shuffle_from(const struct vector_insn *v, struct term for_low_half)
{
    flow_define(v->list, v->to);
    for (size_t at = 0; at < v->size; at += v->lane) {
        size_t choice =
            v->lane == HALF ? v->constant >> at / HALF & 1 : v->constant >> at % BLOCK / 2 & 3;
        take(v, at, at % BLOCK < HALF ? for_low_half : v->last,
             align_down(at, BLOCK) + choice * v->lane, v->lane);
    }
}

static void shuffle_one(const struct vector_insn *v)
{
    shuffle_from(v, v->last);
}

static void shuffle_two(const struct vector_insn *v)
{
    shuffle_from(v, v->first);
}

static void insert(const struct vector_insn *v)
{
    start_from_first(v);
    take(v, v->constant * v->lane % MAX(v->size, (size_t)BLOCK), v->last, 0, v->lane);
}

static void extract(const struct vector_insn *v)
{
    size_t whole = v->lane == BLOCK ? 2 * BLOCK : BLOCK;
    flow_copy(v->list, v->to, term_part(v->last, v->constant * v->lane % whole, v->lane));
}

static void shift_bytes(const struct vector_insn *v, bool is_right)
{
    flow_define(v->list, v->to);
    for (size_t at = 0; at < v->size && v->constant < BLOCK; at += BLOCK)
        take(v, at + (is_right ? 0 : v->constant), v->last, at + (is_right ? v->constant : 0),
             BLOCK - v->constant);
}

static void shift_bytes_left(const struct vector_insn *v)
{
    shift_bytes(v, false);
}

static void shift_bytes_right(const struct vector_insn *v)
{
    shift_bytes(v, true);
}

/* A scalar one may name whole registers. */
static struct perch_flow *combine(const struct vector_insn *v, enum perch_deed deed, struct term to)
{
    struct term first =
        term_part(v->first, 0, (size_t)MIN(v->first.datum.size, v->last.datum.size));
    struct perch_flow *step = flow_add(v->list, deed, to, first, v->last);
    step->lane = (uint8_t)(deed == PERCH_FLOW_MIX ? v->lane : HALF);
    return step;
}

static void logical_and(const struct vector_insn *v)
{
    combine(v, PERCH_FLOW_AND, v->to);
}

static void logical_or(const struct vector_insn *v)
{
    combine(v, PERCH_FLOW_OR, v->to);
}

static void logical_xor(const struct vector_insn *v)
{
    combine(v, PERCH_FLOW_XOR, v->to);
}

static void by_lanes(const struct vector_insn *v)
{
    combine(v, PERCH_FLOW_MIX, v->to);
}

static void fused(const struct vector_insn *v)
{
    struct term product = term_temporary(0, v->last.datum.size);
    combine(v, PERCH_FLOW_MIX, product);
    flow_add(v->list, PERCH_FLOW_MIX, v->to, product, term_part(v->to, 0, product.datum.size))
        ->lane = (uint8_t)v->lane;
}

static void unary(const struct vector_insn *v)
{
    flow_add(v->list, PERCH_FLOW_MIX, v->to, v->last, NO_TERM)->lane = (uint8_t)v->lane;
}

static void convert(const struct vector_insn *v)
{
    bool is_vector = v->to.datum.holder == PERCH_IN_VECTOR;
    struct term result = term_temporary(0, is_vector ? v->lane : v->size);
    flow_mix(v->list, result, v->last, NO_TERM);
    flow_copy(v->list, v->to, result);
}

static void compare(const struct vector_insn *v)
{
    combine(v, PERCH_FLOW_MIX, term_flags(PERCH_FLAGS))->lane = 0;
}

/* Masked moves, and the saving and restoring of state. */
static void uncertain(const struct vector_insn *v)
{
    if (v->to.datum.holder == PERCH_IN_VECTOR)
        flow_define(v->list, v->to);
}

/* The first pattern that fits the name without its `v` counts. A lane of 0 is the destination's. */
static const struct family {
    const char *pattern;
    void (*describe)(const struct vector_insn *v);
    uint8_t lane;
    bool cancels; /* with the same register twice, the result is a constant */
} families[] = {
    {"mov@([au]p[sd]|dq[au]*|nt*|[dq])", move, 0, false},
    {"lddqu", move, 0, false},
    {"movss", move_scalar, 4, false},
    {"movsd", move_scalar, 8, false},
    {"mov?(h)lp[sd]", move_low, 0, false},
    {"mov?(l)hp[sd]", move_high, 0, false},
    {"movddup", duplicate, 0, false},
    {"?(p)broadcast@(?|s[sd]|?128)", broadcast, 0, false},
    {"punpcklbw", interleave_low, 1, false},
    {"punpcklwd", interleave_low, 2, false},
    {"?(p)unpckl@(dq|ps)", interleave_low, 4, false},
    {"?(p)unpckl@(qdq|pd)", interleave_low, 8, false},
    {"punpckhbw", interleave_high, 1, false},
    {"punpckhwd", interleave_high, 2, false},
    {"?(p)unpckh@(dq|ps)", interleave_high, 4, false},
    {"?(p)unpckh@(qdq|pd)", interleave_high, 8, false},
    {"pshufd", shuffle_one, 4, false},
    {"shufps", shuffle_two, 4, false},
    {"shufpd", shuffle_two, 8, false},
    {"pinsrb", insert, 1, false},
    {"pinsrw", insert, 2, false},
    {"pinsrd", insert, 4, false},
    {"pinsrq", insert, 8, false},
    {"insert?128", insert, BLOCK, false},
    {"pextrb", extract, 1, false},
    {"pextrw", extract, 2, false},
    {"@(pextrd|extractps)", extract, 4, false},
    {"pextrq", extract, 8, false},
    {"extract?128", extract, BLOCK, false},
    {"pslldq", shift_bytes_left, 0, false},
    {"psrldq", shift_bytes_right, 0, false},
    {"?(p)andn*", logical_and, 0, true},
    {"?(p)and*", logical_and, 0, false},
    {"?(p)or*", logical_or, 0, false},
    {"?(p)xor*", logical_xor, 0, true},
    {"p@(sub|cmpeq|cmpgt)*", by_lanes, 0, true},
    {"p@(add|mull|min|max|avg)*", by_lanes, 0, false},
    {"@(add|sub|mul|div|min|max|cmp)[ps][sd]", by_lanes, 0, false},
    {"f?(n)m@(add|sub)*", fused, 0, false},
    {"@(sqrt|rsqrt|rcp|round|pabs)*", unary, 0, false},
    {"cvt?(t)?(u)s?2?(u)s?", convert, 0, false},
    {"?(u)comis?", compare, 0, false},
    {"@(*maskmov*|?(f)xsave*|?(f)xrstor*|f?(n)save|frstor|fnstenv|fldenv)", uncertain, 0, false},
};

/* NULL if it is in none. */
static const struct family *family_of(ZydisMnemonic mnemonic)
{
    static uint8_t known[ZYDIS_MNEMONIC_MAX_VALUE + 1]; /* plus one */
    if (!known[mnemonic]) {
        const char *name = ZydisMnemonicGetString(mnemonic);
        uint8_t index = 0;
        while (index < COUNT_OF(families) &&
               fnmatch(families[index].pattern, name + (*name == 'v'), FNM_EXTMATCH))
            index++;
        known[mnemonic] = (uint8_t)(index + 1);
    }
    return known[mnemonic] > COUNT_OF(families) ? NULL : &families[known[mnemonic] - 1];
}

/* Those of MMX share their names, and the broadcasts of AVX-512 read less than they use. */
static bool is_usual(const struct x64_terms *terms)
{
    for (size_t i = 0; i < terms->visible; i++) {
        const decoded_operand *operand = terms->at[i].operand;
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            terms->at[i].from.datum.holder == PERCH_IN_CONSTANT)
            return false;
    }
    return terms->visible && (terms->insn->avx.broadcast.is_static ||
                              terms->insn->avx.broadcast.mode == ZYDIS_BROADCAST_MODE_INVALID);
}

void x64_flow_of_vectors(const struct x64_terms *terms)
{
    const struct family *family = family_of(terms->insn->mnemonic);
    if (!family || !is_usual(terms))
        return x64_flow_vaguely(terms, PERCH_FLOW_BLUR);
    const struct x64_term *last = &terms->at[terms->visible - 1];
    struct vector_insn v = {terms->list, terms->at[0].to, .size = terms->at[0].from.datum.size};
    if (last->operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        v.constant = (last--)->from.constant & UINT8_MAX;
    v.last = last->from;
    v.first = last[-(last > terms->at)].from;
    v.lane = family->lane ?: MIN(MAX(terms->at[0].operand->element_size / 8U, 1U), (unsigned)HALF);
    if (family->cancels && term_equals(v.first, v.last))
        flow_define(v.list, v.to);
    else
        family->describe(&v);
}
