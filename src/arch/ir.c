#include "arch/ir.h"

#include <string.h>

static void add_op(ir_list *list, enum ir_kind kind, const struct insn *insn)
{
    vec_push(list, (struct ir_op){.kind = kind,
                                  .number = NO_BLOCK,
                                  .pc = insn->pc,
                                  .target = insn->target,
                                  .insn = insn,
                                  .flags_dead = insn->kills_flags});
}

void ir_add_fall_through(ir_list *list, addr_t pc)
{
    vec_push(list, (struct ir_op){.kind = IR_JUMP, .number = NO_BLOCK, .pc = pc, .target = pc});
}

void ir_add_instruction(ir_list *list, const struct insn *insn)
{
    static const enum ir_kind by_branch[BRANCH_KINDS] = {
        [BRANCH_NONE] = IR_COPY,
        [BRANCH_CONDITIONAL] = IR_BRANCH,
        [BRANCH_JUMP] = IR_JUMP,
        [BRANCH_CALL] = IR_CALL,
        [BRANCH_INDIRECT_JUMP] = IR_JUMP_TO,
        [BRANCH_INDIRECT_CALL] = IR_CALL_TO,
        [BRANCH_RETURN] = IR_RETURN,
    };
    enum ir_kind kind = by_branch[insn->branch];
    if (insn->role == INSN_SYSCALL)
        kind = IR_SYSCALL;
    if (insn->role == INSN_NOTICE)
        kind = IR_NOTICE;
    if (insn->role == INSN_NATIVE)
        kind = IR_NATIVE;
    if (kind == IR_JUMP_TO || kind == IR_CALL_TO)
        add_op(list, IR_TARGET, insn);
    add_op(list, kind, insn);
}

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
