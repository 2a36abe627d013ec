#include "arch/flow.h"

struct term term_of_access(const struct insn_view *view, unsigned index)
{
    const struct memory_operand *operand = &view->operands[index % COUNT_OF(view->operands)];
    if (index >= view->operand_count || operand->is_unknown || operand->size > PERCH_LARGEST_DATUM)
        return term_constant(0);
    return term_in(PERCH_IN_MEMORY, index, operand->size);
}

static size_t width_of(struct term first, struct term second)
{
    bool second_tells = first.datum.holder == PERCH_IN_CONSTANT && second.datum.holder;
    return (second_tells ? second : first).datum.size;
}

/* The last step is kept for what is dropped. */
struct perch_flow *flow_add(struct flow_list *list, enum perch_deed deed, struct term to,
                            struct term first, struct term second)
{
    struct perch_flow *step = &list->steps[list->count];
    *step = (struct perch_flow){
        .deed = (uint8_t)deed,
        .lane = (uint8_t)MIN(width_of(first, second), sizeof(uint64_t)),
        .to = to.datum,
        .from = {first.datum, second.datum},
        .constant = first.constant | second.constant,
    };
    if (first.datum.holder == PERCH_IN_CONSTANT && second.datum.holder > PERCH_IN_CONSTANT)
        step->from[0].size = step->lane;
    list->count += to.datum.holder != PERCH_IN_CONSTANT && list->count + 1 < PERCH_MOST_FLOWS;
    return step;
}

struct term flow_compute(struct flow_list *list, unsigned temporary, enum perch_deed deed,
                         struct term first, struct term second)
{
    struct term result = term_temporary(temporary, width_of(first, second));
    if (first.datum.holder == PERCH_IN_CONSTANT && second.datum.holder == PERCH_IN_CONSTANT) {
        flow_copy(list, result, first);
        first = result;
    }
    flow_add(list, deed, result, first, second);
    return result;
}

struct term flow_swap_bytes(struct flow_list *list, struct term value, size_t group)
{
    struct term result = term_temporary(0, value.datum.size);
    for (size_t i = 0; i < value.datum.size; i++)
        flow_copy(list, term_part(result, i ^ (group - 1), 1), term_part(value, i, 1));
    return result;
}

static void add_address(struct flow_list *list, unsigned reg, bool is_narrow)
{
    if (reg != NO_REGISTER)
        flow_add(list, PERCH_FLOW_ADDRESS, NO_TERM,
                 term_in(PERCH_IN_REGISTER, reg, is_narrow ? 4 : 8), NO_TERM);
}

void flow_add_addresses(struct flow_list *list, const struct insn_view *view, unsigned sp)
{
    for (size_t i = 0; i < view->operand_count; i++) {
        const struct memory_operand *operand = &view->operands[i];
        if (operand->base != sp)
            add_address(list, operand->base, operand->is_narrow);
        add_address(list, operand->index, operand->is_narrow || operand->index_form != INDEX_WHOLE);
    }
}
