#include "arch/ir.h"

#include <string.h>

void ir_renumber(ir_list *list, uint32_t limit)
{
    AUTO(mem_drop) uint32_t *numbers = mem_zeroed(limit, sizeof *numbers);
    uint32_t count = 0;
    vec_each (op, list)
        if (op->kind == IR_BLOCK)
            numbers[op->number] = count++;
    vec_each (op, list)
        if ((op->kind == IR_BLOCK || ir_is_jump(op)) && op->number != NO_BLOCK)
            op->number = numbers[op->number];
}

void ir_start_with_entry(ir_list *list, ir_list *spare)
{
    const struct ir_op *entry = list->items;
    while (entry->kind != IR_JUMP)
        entry++;
    const struct ir_op *first = entry;
    while (first->kind != IR_BLOCK || first->number != entry->number)
        first++;
    if (first == entry + 1)
        return;
    spare->count = 0;
    for (const struct ir_op *op = first; op <= vec_last(list); op++)
        vec_push(spare, *op);
    for (const struct ir_op *op = entry + 1; op < first; op++)
        vec_push(spare, *op);
    memcpy(list->items + list->count - spare->count, spare->items, spare->count * sizeof *first);
    ir_renumber(list, (uint32_t)list->count);
}
