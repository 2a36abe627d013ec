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

static void add_after_syscall(struct perch_insn *insn)
{
    if (toolbox.shadow_count)
        insn_add_call(insn, OWN_AFTER_SYSCALL, handler_name(SHADOWS_TOOL, 0), 0);
    each_tool (tool)
        if ((uint32_t)tool->after_syscall)
            insn_add_call(insn, OWN_AFTER_SYSCALL, tool->after_syscall, 0);
}

static void add_before_syscall(struct perch_insn *insn)
{
    insn->condition = NULL;
    each_tool (tool)
        if (tool->sees_syscalls)
            insn_add_call(insn, OWN_BEFORE_SYSCALL, tool->before_syscall, insn_end(insn->insn));
    if (toolbox.shadow_count)
        insn_add_call(insn, OWN_BEFORE_SYSCALL, handler_name(SHADOWS_TOOL, 0),
                      insn_end(insn->insn));
}

/* What stood in front of a copy's first instruction has run already. */
static void gather_statements(struct range module, bool is_hidden)
{
    struct perch_insn *first = block.insns.items;
    struct perch_insn *last = vec_last(&block.insns);
    if (!block.copy && may_follow_syscall(first->insn, module))
        add_after_syscall(first);
    vec_each (insn, &block.insns) {
        if (is_hidden)
            responses_add_end_of_hiding(insn);
        else if (insn != first || !block.copy)
            responses_add(insn, false);
    }
    each_tool (tool)
        if (!is_hidden)
            show_to(tool);
    if (last->insn->role == INSN_SYSCALL)
        add_before_syscall(last);
}

/* Only shadows are worth decoding every instruction for. */
static void find_unused_flags(void)
{
    bool are_unused = false;
    for (size_t i = block.insns.count; i-- && toolbox.shadow_count;) {
        struct perch_insn *insn = &block.insns.items[i];
        const struct insn_view *view = insn_view_of(insn);
        bool is_as_written = !insn->is_substituted;
        for (const struct statement_link *link = insn->first; link; link = link->next)
            is_as_written &= link->statement.kind != STATEMENT_INSTRUCTION;
        are_unused =
            is_as_written && view->leaves_flags_unread && (are_unused || view->overwrites_flags);
        insn->flags_unused = are_unused;
    }
}

static regset_t changed_by(struct perch_insn *insn)
{
    if (!toolbox.shadow_count || insn->is_substituted)
        return ~(regset_t)0;
    const struct insn_view *view = insn_view_of(insn);
    return view->writes & ~(view->steps_stack ? reg_bit(arch->sp) : 0);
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

/* Of the block so far. */
struct progress_in_block {
    size_t records;
    regset_t changed;
};

/* Returns whether the instruction can still run after them. */
static bool list_statements(const struct perch_insn *insn, struct progress_in_block *so_far,
                            ir_list *out)
{
    struct ir_op op = {
        .kind = IR_STATEMENT, .pc = insn->insn->pc, .flags_unused = insn->flags_unused};
    op.flags_dead = insn->insn->kills_flags && !insn->is_substituted;
    for (const struct statement_link *link = insn->first; link; link = link->next) {
        if (link->statement.kind == STATEMENT_RECORD &&
            so_far->records++ % RECORDS_UNCHECKED == 0) {
            op.statement = room_check();
            op.number = link->number - 1;
            vec_push(out, op);
        }
        op.flags_dead &= link->statement.kind != STATEMENT_INSTRUCTION;
        op.statement = &link->statement;
        op.number = link->number;
        op.changed = so_far->changed;
        so_far->changed = 0;
        vec_push(out, op);
        if (statement_always_diverts(&link->statement))
            return false;
    }
    return true;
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

static struct ir_op substitute_for(const struct perch_insn *insn)
{
    return (struct ir_op){IR_SUBSTITUTE, .pc = insn->insn->pc, .insn = insn->insn,
                          .statement = insn->substitute};
}

bool weave_planned(const struct perch_insn *insn, size_t *records, ir_list *out)
{
    struct progress_in_block so_far = {*records, ~(regset_t)0};
    list_statements(insn, &so_far, out);
    *records = so_far.records;
    if (insn->is_substituted)
        vec_push(out, substitute_for(insn));
    return insn->is_substituted;
}

static void write_block(const struct ir_op *op, const struct ir_op *end, ir_list *out)
{
    struct progress_in_block so_far = {0};
    bool goes_on = true;
    find_unused_flags();
    for (size_t next = 0; op < end; op++) {
        struct ir_op own = *op;
        if (next < block.insns.count && op->insn == block.insns.items[next].insn) {
            struct perch_insn *insn = &block.insns.items[next++];
            goes_on = goes_on && list_statements(insn, &so_far, out);
            so_far.changed |= changed_by(insn);
            free(insn->text);
            if (insn->is_substituted)
                own = substitute_for(insn);
        }
        if (goes_on)
            vec_push(out, own);
    }
}

void weave_region(struct perch_process *process, struct range module, enum version version,
                  unsigned copy, const ir_list *in, ir_list *out)
{
    const struct ir_op *end = in->items + in->count;
    const struct ir_op *op = in->items;
    bool is_hidden = version == VERSION_CHECKING && toolbox.needs.hidden_calls;
    enum version observed = toolbox.needs.plans ? VERSION_CHECKING : VERSION_RECORDING;
    block.copy = copy;
    values_begin_region();
    for (; op < end && op->kind != IR_BLOCK; op++)
        vec_push(out, *op);
    for (const struct ir_op *next; op < end; op = next) {
        next = read_block(process, op, end);
        if (block.insns.count && (version == observed || is_hidden))
            gather_statements(module, is_hidden);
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
    list_statements(&own, &(struct progress_in_block){0}, out);
    values_end_region();
}
