/* Makes a list of generated code fit to outlive that code. */
#include "translate/internal.h"

enum {
    LONGEST_STRETCH = 128, /* but for an exclusive sequence */
    LONGEST_CHECK = 48,
};

/* A mirror may hold the place after a call for ever. With a link there, it can be led elsewhere. */
static void link_returns(ir_list *list)
{
    vec_each (op, list)
        if (op->kind == IR_CALL || op->kind == IR_CALL_TO)
            op[1].number = NO_BLOCK;
}

static bool is_guarded_on(const struct code_page *page, struct range code)
{
    return code_page_is_guarded(page) &&
           !(page->loose && code_page_set_has_any(page, page->loose, code));
}

/* Then it may change the very next instruction. */
static bool may_store(const struct insn *insn)
{
    struct insn_view view;
    arch->isa->view(insn, &view);
    for (size_t i = 0; i < view.operand_count; i++)
        if (view.operands[i].writes)
            return true;
    return false;
}

/* The operation of the next instruction in the block, or NULL. A sequence is one block. */
static const struct ir_op *next_own(const struct ir_op *op, const struct ir_op *end)
{
    const struct insn *insn = op->insn;
    for (op++; op < end && (op->kind != IR_BLOCK || op->is_copied); op++)
        if (op->insn && op->insn != insn)
            return op;
    return NULL;
}

/* Where the instructions end that run on from this one with nothing to change them. */
static addr_t end_of_stretch(const struct ir_op *op, const struct ir_op *end)
{
    addr_t start = op->pc;
    for (const struct ir_op *next; (next = next_own(op, end)); op = next)
        if (!next->insn->is_in_sequence &&
            (insn_end(next->insn) - start > LONGEST_STRETCH || may_store(op->insn)))
            break;
    return insn_end(op->insn);
}

static void add_checks(const struct insn *first, addr_t end, ir_list *out)
{
    for (addr_t at = first->pc; at < end; at += LONGEST_CHECK)
        vec_push(out, (struct ir_op){.kind = IR_CHECK_CODE,
                                     .pc = first->pc,
                                     .target = at,
                                     .number = (uint32_t)MIN(end - at, (uint64_t)LONGEST_CHECK),
                                     .expected = first->bytes + (at - first->pc)});
}

/* A sequence is checked as a whole, since it may end on a page with no guard. */
static bool needs_check(const struct module *module, const struct insn *insn)
{
    struct range code = {insn->pc, insn_end(insn + insn->sequence_rest)};
    return insn->role != INSN_NATIVE &&
           !(is_guarded_on(module_find_page(module, code.start), code) &&
             is_guarded_on(module_find_page(module, code.end - 1), code));
}

/* A check comes before the statements of its first instruction. */
void checks_insert(struct translator *t, const struct module *module)
{
    ir_list *out = &t->spare_list;
    const struct ir_op *end = t->list.items + t->list.count;
    struct range checked = {0};
    link_returns(&t->list);
    out->count = 0;
    vec_each (op, &t->list) {
        const struct ir_op *own = op;
        while (own->kind == IR_STATEMENT && own + 1 < end)
            own++;
        if (op->kind == IR_BLOCK && !op->is_copied)
            checked = (struct range){0};
        if (own->insn && !range_has(checked, own->pc) && needs_check(module, own->insn)) {
            checked = (struct range){own->pc, end_of_stretch(own, end)};
            add_checks(own->insn, checked.end, out);
        }
        vec_push(out, *op);
    }
    translator_swap_lists(t);
}
