/* Shows each block to the tools, and puts their statements into its list. */
#include "tool/internal.h"

static struct perch_block block;

/* The bytes may only look so, and then the runtime finds no call under way. */
static bool may_follow_syscall(const struct insn *first, struct range module)
{
    struct insn before;
    if (first->pc - module.start < arch->syscall_size)
        return false;
    arch->isa->decode((struct bytes){first->bytes - arch->syscall_size, arch->syscall_size},
                      first->pc - arch->syscall_size, &before);
    return before.role == INSN_SYSCALL;
}

static void show_to(const struct loaded_tool *tool)
{
    if (tool->on_block)
        tool->on_block(&block);
    vec_each (insn, &block.insns) {
        insn->condition = NULL;
        if (tool->on_insn)
            tool->on_insn(insn);
        insn->condition = NULL;
    }
}

static void gather_statements(struct range module)
{
    struct perch_insn *first = block.insns.items;
    struct perch_insn *last = vec_last(&block.insns);
    each_tool(tool) if ((uint32_t)tool->after_syscall && may_follow_syscall(first->insn, module))
        insn_add_call(first, OWN_AFTER_SYSCALL, tool->after_syscall, 0);
    vec_each (insn, &block.insns)
        responses_add(insn, false);
    each_tool(tool) show_to(tool);
    each_tool(tool) if (tool->sees_syscalls && last->insn->role == INSN_SYSCALL)
        insn_add_call(last, OWN_BEFORE_SYSCALL, tool->before_syscall, insn_end(last->insn));
}

static const struct statement *room_check(void)
{
    struct statement *check = values_alloc(sizeof *check);
    *check = (struct statement){
        .kind = STATEMENT_CALL,
        .number = OWN_MAKE_ROOM,
        .condition = perch_compute(value_of_slot(offsetof(struct slot, record_at)), PERCH_ABOVE,
                                   value_of_slot(offsetof(struct slot, record_limit))),
    };
    return check;
}

/* `records` counts those of the block so far. */
static void list_statements(const struct perch_insn *insn, size_t *records, ir_list *out)
{
    struct ir_op op = {.kind = IR_STATEMENT, .pc = insn->insn->pc};
    op.flags_dead = insn->insn->kills_flags && !insn->is_substituted;
    for (const struct statement_link *link = insn->first; link; link = link->next) {
        if (link->statement.kind == STATEMENT_RECORD && (*records)++ % RECORDS_UNCHECKED == 0) {
            op.statement = room_check();
            op.number = link->number - 1;
            vec_push(out, op);
        }
        op.flags_dead &= link->statement.kind != STATEMENT_INSTRUCTION;
        op.statement = &link->statement;
        op.number = link->number;
        vec_push(out, op);
    }
}

/* Returns the operation after the block. */
static const struct ir_op *read_block(struct perch_process *process, const struct ir_op *op,
                                      const struct ir_op *end)
{
    block.insns.count = 0;
    for (op++; op < end && op->kind != IR_BLOCK; op++) {
        bool is_new = !block.insns.count || vec_last(&block.insns)->insn != op->insn;
        if (op->insn && op->kind != IR_NATIVE && is_new)
            vec_push(&block.insns, (struct perch_insn){.insn = op->insn, .process = process});
    }
    return op;
}

static void write_block(const struct ir_op *op, const struct ir_op *end, ir_list *out)
{
    size_t records = 0;
    for (size_t next = 0; op < end; op++) {
        struct ir_op own = *op;
        if (next < block.insns.count && op->insn == block.insns.items[next].insn) {
            struct perch_insn *insn = &block.insns.items[next++];
            list_statements(insn, &records, out);
            free(insn->text);
            if (insn->is_substituted)
                own = (struct ir_op){IR_SUBSTITUTE, .pc = op->pc, .insn = op->insn,
                                     .statement = insn->substitute};
        }
        vec_push(out, own);
    }
}

void weave_region(struct perch_process *process, struct range module, enum version version,
                  const ir_list *in, ir_list *out)
{
    const struct ir_op *end = in->items + in->count;
    const struct ir_op *op = in->items;
    values_begin_region();
    for (; op < end && op->kind != IR_BLOCK; op++)
        vec_push(out, *op);
    for (const struct ir_op *next; op < end; op = next) {
        next = read_block(process, op, end);
        if (block.insns.count && version == VERSION_RECORDING)
            gather_statements(module);
        if (toolbox.trigger)
            vec_each (insn, &block.insns)
                responses_add_trigger(insn, version);
        write_block(op, next, out);
    }
    values_end_region();
}

void weave_gate(struct perch_process *process, const struct insn *insn, ir_list *out)
{
    struct perch_insn own = {.insn = insn, .process = process};
    values_begin_region();
    responses_add(&own, true);
    list_statements(&own, &(size_t){0}, out);
    values_end_region();
}
