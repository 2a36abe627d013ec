/* The steps of loads and stores. */
#include "arch/aarch64/flow.h"

struct transfer {
    uint32_t word;
    struct flow_list *list;
    struct term memory; /* a constant if its address is not known */
    size_t size;
    bool is_load;
};

static bool is_vector(uint32_t word)
{
    return bits_at(word, 26, 1);
}

/* `signed_size` is what a load extends to with the sign, or 0. */
static void move(const struct transfer *t, unsigned field, size_t offset, size_t size,
                 size_t signed_size)
{
    struct term memory = term_part(t->memory, offset, size);
    struct term reg = is_vector(t->word) ? vector_at(t->word, field, VECTOR_SIZE)
                                         : whole_general_at(t->word, field);
    if (!t->is_load)
        return flow_copy(t->list, memory, term_part(reg, 0, size));
    struct term loaded = term_temporary(0, signed_size ?: size);
    flow_add(t->list, signed_size ? PERCH_FLOW_EXTEND : PERCH_FLOW_COPY, loaded, memory, NO_TERM);
    flow_copy(t->list, reg, loaded);
}

static void move_pair(const struct transfer *t, size_t signed_size)
{
    move(t, FIELD_D, 0, t->size / 2, signed_size);
    move(t, FIELD_A, t->size / 2, t->size / 2, signed_size);
}

static struct term vector_after(uint32_t word, size_t index, size_t size)
{
    return term_in(PERCH_IN_VECTOR, (register_at(word, FIELD_D) + (unsigned)index) % 32, size);
}

/* Those that interleave are taken not to. */
static void move_structures(const struct transfer *t)
{
    size_t each = (size_t)8 << bits_at(t->word, 30, 1);
    bool interleaves = bits_at(t->word, 12, 2) == 0;
    for (size_t i = 0; i < t->size / each; i++) {
        struct term memory = term_part(t->memory, i * each, each);
        enum perch_deed deed = interleaves ? PERCH_FLOW_BLUR : PERCH_FLOW_COPY;
        if (t->is_load)
            flow_add(t->list, deed, vector_after(t->word, i, VECTOR_SIZE),
                     interleaves ? t->memory : memory, NO_TERM);
        else
            flow_add(t->list, deed, memory, vector_after(t->word, i, each), NO_TERM);
    }
}

static void move_lanes(const struct transfer *t)
{
    uint32_t word = t->word;
    size_t count = 1 + (bits_at(word, 13, 1) << 1 | bits_at(word, 21, 1));
    size_t size = t->size / count;
    size_t offset = align_down(bits_at(word, 30, 1) << 3 | bits_at(word, 10, 3), size);
    for (size_t i = 0; i < count; i++) {
        struct term memory = term_part(t->memory, i * size, size);
        struct term reg = vector_after(word, i, VECTOR_SIZE);
        if (bits_at(word, 14, 2) == 3) /* to all lanes */
            flow_mix(t->list, reg, memory, NO_TERM);
        else if (t->is_load)
            flow_copy(t->list, term_part(reg, offset, size), memory);
        else
            flow_copy(t->list, memory, term_part(reg, offset, size));
    }
}

/* They are taken to succeed. */
static void exclusive_or_ordered(const struct transfer *t, const struct insn_view *view)
{
    uint32_t word = t->word;
    bool is_pair = bits_at(word, 21, 1) && !bits_at(word, 23, 1);
    if (view->operands[0].reads && view->operands[0].writes) {
        size_t size = t->size >> is_pair;
        for (unsigned i = 0; i <= is_pair; i++) {
            struct term memory = term_part(t->memory, i * size, size);
            flow_copy(t->list, whole_general_at(word + (i << FIELD_M), FIELD_M), memory);
            flow_copy(t->list, memory, general_at(word + i, FIELD_D, size));
        }
        return;
    }
    if (is_pair)
        move_pair(t, 0);
    else
        move(t, FIELD_D, 0, t->size, 0);
    if (!t->is_load && !bits_at(word, 23, 1))
        flow_define(t->list, whole_general_at(word, FIELD_M));
}

static void atomic(const struct transfer *t)
{
    struct term operand = general_at(t->word, FIELD_M, t->size);
    move(t, FIELD_D, 0, t->size, 0);
    if (bits_at(t->word, 12, 4) == 8) /* swp */
        flow_copy(t->list, t->memory, operand);
    else if (!bits_at(t->word, 15, 1))
        flow_add(t->list, PERCH_FLOW_XOR, t->memory, t->memory, operand);
}

/* Only the forms that add their offset beforehand can make room. */
static void move_stack_pointer(const struct insn_view *view, struct flow_list *list)
{
    struct term sp = term_in(PERCH_IN_REGISTER, SP, sizeof(uint64_t));
    if (view->writes & reg_bit(SP) && view->operands[0].displacement)
        flow_add(list, PERCH_FLOW_ADD, sp, sp, term_constant(view->operands[0].displacement));
}

void a64_flow_of_access(uint32_t word, const struct insn_view *view, struct flow_list *list)
{
    struct transfer t = {word, list, term_of_access(view, 0), view->operands[0].size,
                         view->operands[0].reads};
    bool may_extend = !is_vector(word);
    if (!view->operand_count)
        return;
    move_stack_pointer(view, list);
    if (IS(word, LITERAL_LOAD))
        move(&t, FIELD_D, 0, t.size, may_extend && word >> 31 ? 8 : 0);
    else if (IS(word, 0x3f000000, 0x08000000))
        exclusive_or_ordered(&t, view);
    else if (IS(word, 0x3a000000, 0x28000000))
        move_pair(&t, may_extend && bits_at(word, 30, 1) ? 8 : 0);
    else if (IS(word, 0xbf000000, 0x0c000000))
        move_structures(&t);
    else if (IS(word, 0xbf000000, 0x0d000000))
        move_lanes(&t);
    else if (IS(word, 0xff200000, 0xd9200000)) /* tags, with which it may zero the data */
        flow_define(list, t.memory);
    else if (IS(word, 0x3f200c00, 0x38200000))
        atomic(&t);
    else
        move(&t, FIELD_D, 0, t.size,
             may_extend && bits_at(word, 23, 1) ? 8U >> bits_at(word, 22, 1) : 0);
}
