#include "arch/ir.h"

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
