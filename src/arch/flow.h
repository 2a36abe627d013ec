/* Putting together the steps of perch/flow.h. */
#pragma once

#include "arch/view.h"

#include <perch/flow.h>

struct flow_list {
    struct perch_flow steps[PERCH_MOST_FLOWS];
    size_t count;
};

/* A datum, with its value if it is a constant. All zero is nowhere. */
struct term {
    struct perch_datum datum;
    uint64_t constant;
};

#define NO_TERM ((struct term){0})

static inline struct term term_in(enum perch_holder holder, unsigned number, size_t size)
{
    return (struct term){{(uint8_t)holder, (uint8_t)number, 0, (uint8_t)size}, 0};
}

static inline struct term term_constant(uint64_t value)
{
    return (struct term){{PERCH_IN_CONSTANT, 0, 0, sizeof value}, value};
}

static inline struct term term_flags(unsigned set)
{
    return term_in(PERCH_IN_FLAGS, set, 1);
}

static inline struct term term_temporary(unsigned number, size_t size)
{
    return term_in(PERCH_IN_TEMPORARY, number, size);
}

static inline struct term term_part(struct term whole, size_t offset, size_t size)
{
    whole.datum.offset = (uint8_t)(whole.datum.offset + offset);
    whole.datum.size = (uint8_t)size;
    return whole;
}

static inline bool term_equals(struct term a, struct term b)
{
    return a.datum.holder == b.datum.holder && a.datum.number == b.datum.number &&
           a.datum.offset == b.datum.offset && a.constant == b.constant;
}

/* A constant if the address is not known, or the size is too large. */
struct term term_of_access(const struct insn_view *view, unsigned index);

/* At most one term is a constant other than 0. The lane is the size of the first term that is no
 * constant. A step whose destination is a constant is dropped, but can still be written to. */
struct perch_flow *flow_add(struct flow_list *list, enum perch_deed deed, struct term to,
                            struct term first, struct term second);

static inline void flow_copy(struct flow_list *list, struct term to, struct term from)
{
    flow_add(list, PERCH_FLOW_COPY, to, from, NO_TERM);
}

static inline void flow_define(struct flow_list *list, struct term to)
{
    flow_copy(list, to, term_constant(0));
}

/* All of the destination depends on all of both. */
static inline void flow_mix(struct flow_list *list, struct term to, struct term first,
                            struct term second)
{
    flow_add(list, PERCH_FLOW_MIX, to, first, second)->lane = 0;
}

/* Returns the temporary, which has the size of the operands. */
struct term flow_compute(struct flow_list *list, unsigned temporary, enum perch_deed deed,
                         struct term first, struct term second);

/* Within each group of so many bytes. */
struct term flow_swap_bytes(struct flow_list *list, struct term value, size_t group);

/* For the registers of the view's addresses, but the stack pointer. */
void flow_add_addresses(struct flow_list *list, const struct insn_view *view, unsigned sp);
