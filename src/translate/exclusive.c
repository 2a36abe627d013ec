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

/* Follows the one way that may lead to a store, as far as it is one that can be translated. */
void exclusive_examine(struct code_reader code, struct insn *load)
{
    struct insn insn = *load;
    addr_t next = insn_end(load);
    bool has_branched = false;
    for (size_t count = 1; count < LONGEST_SEQUENCE; count++) {
        code.decode(code.context, next, &insn);
        if (insn.monitor == MONITOR_STORES) {
            load->sequence_rest = (uint8_t)count;
            return;
        }
        bool branches = insn.branch == BRANCH_CONDITIONAL && !has_branched;
        bool turns = branches && leads_to_store(code, insn.target);
        if (ends_walk(&insn) || (insn.target && !branches) ||
            (turns && leads_to_store(code, insn_end(&insn))))
            break;
        has_branched |= branches;
        load->sequence_turns |= turns;
        next = turns ? insn.target : insn_end(&insn);
    }
    if (load->sequence_turns || leads_to_store(code, insn.pc))
        exclusive_give_up(load);
}

void exclusive_give_up(struct insn *load)
{
    *load = (struct insn){.pc = load->pc, .role = INSN_NATIVE};
}

regset_t exclusive_registers(const ir_list *list)
{
    regset_t regs = 0;
    vec_each (op, list)
        if (op->insn && (op->insn->sequence_rest || op->insn->is_in_sequence))
            regs |= op->insn->uses;
    return regs;
}

static bool is_own(const struct ir_op *op)
{
    return op->kind == IR_COPY || op->kind == IR_BRANCH;
}

static bool is_inserted(const struct ir_op *op)
{
    return op->kind >= IR_STEP;
}

static void take(bool (*is_wanted)(const struct ir_op *), const struct ir_op *op,
                 const struct ir_op *last, ir_list *out)
{
    for (; op <= last; op++)
        if (is_wanted(op))
            vec_push(out, *op);
}

/* What stands in front of its branch goes in front of it all, and the rest after it. On a straight
 * line, the label after the branch goes too. Returns its last operation. */
static const struct ir_op *clear_sequence(const struct ir_op *load, ir_list *out)
{
    const struct ir_op *branch = load;
    const struct ir_op *store = load;
    for (; store->kind != IR_COPY || store->insn->monitor != MONITOR_STORES; store++)
        if (store->kind == IR_BRANCH)
            branch = store;
    take(is_inserted, load, branch, out);
    take(is_own, load, branch, out);

    const struct ir_op *rest = branch + 1;
    while (load->insn->sequence_turns && rest[-1].kind != IR_BLOCK)
        vec_push(out, *rest++);
    take(is_own, rest, store, out);
    take(is_inserted, rest, store, out);
    return store;
}

void exclusive_clear_sequences(const ir_list *in, ir_list *out)
{
    for (const struct ir_op *op = in->items; op <= vec_last(in); op++) {
        if (op->kind == IR_COPY && op->insn->sequence_rest)
            op = clear_sequence(op, out);
        else
            vec_push(out, *op);
    }
    ir_renumber(out, (uint32_t)in->count);
}
