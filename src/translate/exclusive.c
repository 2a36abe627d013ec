#include "translate/exclusive.h"

enum {
    LONGEST_SEQUENCE = 32 /* in instructions; the architecture promises progress for no more */
};

static bool ends_walk(const struct insn *insn)
{
    return insn->role != INSN_PLAIN || insn->monitor != MONITOR_UNUSED ||
           (insn->branch != BRANCH_NONE && insn->branch != BRANCH_CONDITIONAL &&
            insn->branch != BRANCH_JUMP);
}

struct search {
    addr_t found[8 * LONGEST_SEQUENCE];
    size_t count;
};

/* False if there is no room. */
static bool add(struct search *search, addr_t pc)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->found[i] == pc)
            return true;
    if (search->count == COUNT_OF(search->found))
        return false;
    search->found[search->count++] = pc;
    return true;
}

/* Whether some short path from the address may reach a store-exclusive with the monitor open. */
static bool leads_to_store(struct code_reader code, addr_t start)
{
    struct search search = {{start}, 1};
    for (size_t next = 0, length = 0; length < LONGEST_SEQUENCE; length++) {
        for (size_t end = search.count; next < end; next++) {
            struct insn insn;
            code.decode(code.context, search.found[next], &insn);
            if (insn.monitor == MONITOR_STORES)
                return true;
            if (!ends_walk(&insn) &&
                ((insn.branch != BRANCH_JUMP && !add(&search, insn_end(&insn))) ||
                 (insn.branch != BRANCH_NONE && !add(&search, insn.target))))
                return true;
        }
    }
    return false;
}

/* Follows the line as far as it is one that can be translated. Returns where it has come to. */
static struct insn follow_line(struct code_reader code, const struct insn *load)
{
    struct insn insn = *load;
    bool has_branched = false;
    for (size_t count = 1; count < LONGEST_SEQUENCE; count++) {
        code.decode(code.context, insn_end(&insn), &insn);
        bool leaves = insn.branch == BRANCH_CONDITIONAL && !has_branched &&
                      !leads_to_store(code, insn.target);
        if (ends_walk(&insn) || (insn.target && !leaves))
            break;
        has_branched |= leaves;
    }
    return insn;
}

void exclusive_examine(struct code_reader code, struct insn *load)
{
    struct insn last = follow_line(code, load);
    if (last.monitor == MONITOR_STORES)
        load->sequence_size = (uint8_t)(insn_end(&last) - load->pc);
    else if (leads_to_store(code, last.pc))
        *load = (struct insn){.pc = load->pc, .role = INSN_NATIVE};
}

regset_t exclusive_registers(const ir_list *list)
{
    regset_t regs = 0;
    vec_each (op, list)
        if (op->insn && (op->insn->sequence_size || op->insn->is_in_sequence))
            regs |= op->insn->uses;
    return regs;
}

static bool is_own(const struct ir_op *op)
{
    return op->kind == IR_COPY || op->kind == IR_BRANCH;
}

static void move_inserted(const struct ir_op *op, const struct ir_op *end, ir_list *out)
{
    for (; op < end; op++)
        if (op->kind >= IR_STEP)
            vec_push(out, *op);
}

/* What stands in front of its branch goes in front of it all, and the rest after it. The label
 * after the branch goes too. Returns its last operation. */
static const struct ir_op *clear_sequence(const struct ir_op *load, ir_list *out)
{
    const struct ir_op *branch = load;
    const struct ir_op *store = load;
    for (; store->kind != IR_COPY || store->insn->monitor != MONITOR_STORES; store++)
        if (store->kind == IR_BRANCH)
            branch = store;
    move_inserted(load, branch, out);
    for (const struct ir_op *op = load; op <= store; op++)
        if (is_own(op))
            vec_push(out, *op);
    move_inserted(branch, store, out);
    return store;
}

void exclusive_clear_sequences(const ir_list *in, ir_list *out)
{
    for (const struct ir_op *op = in->items; op <= vec_last(in); op++) {
        if (op->kind == IR_COPY && op->insn->sequence_size)
            op = clear_sequence(op, out);
        else
            vec_push(out, *op);
    }
    ir_renumber(out, (uint32_t)in->count);
}
