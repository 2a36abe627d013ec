/* What the three files of flows share. */
#pragma once

#include "arch/aarch64/decode.h"

#define ALL_FLAGS term_flags(PERCH_FLAGS)

/* Where 31 is a zero. */
static inline struct term general_at(uint32_t word, unsigned field, size_t size)
{
    unsigned reg = register_at(word, field);
    return reg == SP ? term_constant(0) : term_in(PERCH_IN_REGISTER, reg, size);
}

/* As a destination, which is always written whole. */
static inline struct term whole_general_at(uint32_t word, unsigned field)
{
    return general_at(word, field, sizeof(uint64_t));
}

static inline struct term vector_at(uint32_t word, unsigned field, size_t size)
{
    return term_in(PERCH_IN_VECTOR, register_at(word, field), size);
}

enum {
    VECTOR_SIZE = 16
};

/* On the condition that the word has at bit 12. */
void a64_flow_select(uint32_t word, struct flow_list *list, struct term to, struct term if_so,
                     struct term otherwise);

void a64_flow_of_access(uint32_t word, const struct insn_view *view, struct flow_list *list);
void a64_flow_of_floats(uint32_t word, struct flow_list *list);
void a64_flow_of_vectors(uint32_t word, struct flow_list *list);
