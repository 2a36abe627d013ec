/* Finds the backward branches whose count follows from others: see control/flow.h. */
#include "translate/internal.h"

enum {
    LONGEST_WALK = 24
};

static bool is_among(const addr_t *addresses, size_t count, addr_t address)
{
    for (size_t i = 0; i < count; i++)
        if (addresses[i] == address)
            return true;
    return false;
}

/* Whether taking every branch from this one on may lead back to it. */
static bool may_come_back(struct translator *t, struct module *module, const struct insn *branch)
{
    addr_t walked[LONGEST_WALK];
    size_t count = 0;
    for (addr_t pc = branch->target; !map_get(&t->dead_ends, pc);) {
        if (is_among(walked, count, pc))
            return false;
        if (count == LONGEST_WALK || !range_has(module->mapping.range, pc))
            return true;
        walked[count++] = pc;
        struct insn next = module_next_branch(t->modules, module, pc);
        if (next.pc == branch->pc || next.role == INSN_NATIVE)
            return true;
        if (!branch_is_direct(next.branch))
            break;
        pc = next.target;
    }
    while (count)
        map_set(&t->dead_ends, walked[--count], true);
    return false;
}

void cycles_rule_out(struct translator *t, struct module *module)
{
    vec_each (op, &t->list)
        op->is_on_no_cycle = ir_goes_backward(op) && !may_come_back(t, module, op->insn);
}
