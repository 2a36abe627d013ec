#include "translate/plan.h"

#include "arch/arch.h"

/* Estimates of how often things happen, counted in moves. */
struct usage {
    uint64_t blocks_using[MAX_REGISTERS];
    uint64_t crossings; /* into or out of the region, where the layout must be the standard one */
};

/* For each operation, how many more loops it is in than the one before. A loop is taken to be what
 * lies between a backward branch and its target. */
static int32_t *find_loops(const ir_list *list)
{
    int32_t *changes = mem_zeroed(list->count + 1, sizeof *changes);
    bool *is_head = mem_zeroed(list->count, sizeof *is_head);
    for (size_t i = list->count; i--;) {
        const struct ir_op *op = &list->items[i];
        if ((op->kind != IR_BRANCH && op->kind != IR_JUMP) || !op->insn ||
            !branch_goes_backward(op->pc, op->target))
            continue;
        size_t low = 0;
        for (size_t high = i; low < high;) {
            size_t middle = (low + high) / 2;
            if (list->items[middle].pc < op->target)
                low = middle + 1;
            else
                high = middle;
        }
        if (list->items[low].pc == op->target && !is_head[low]) {
            is_head[low] = true;
            changes[low]++;
            changes[i + 1]--;
        }
    }
    free(is_head);
    return changes;
}

static unsigned crossings_at(const struct ir_op *op)
{
    if (op->kind == IR_CALL || op->kind == IR_CALL_TO || op->kind == IR_JUMP_TO)
        return 2;
    return op->kind == IR_ENTER || op->kind == IR_RETURN;
}

static struct usage measure(const ir_list *list)
{
    enum {
        DEEPEST = 4,
        BITS_PER_LOOP = 2
    };
    AUTO(mem_drop) int32_t *changes = find_loops(list);
    struct usage usage = {0};
    regset_t counted = 0;
    int32_t depth = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct ir_op *op = &list->items[i];
        depth += changes[i];
        uint64_t weight = UINT64_C(1) << BITS_PER_LOOP * MIN(depth, DEEPEST);
        usage.crossings += weight * crossings_at(op);
        if (op->kind == IR_BLOCK)
            counted = 0;
        for (regset_t regs = op->insn ? op->insn->uses & ~counted : 0; regs; regs &= regs - 1)
            usage.blocks_using[__builtin_ctz(regs)] += weight;
        counted |= op->insn ? op->insn->uses : 0;
    }
    return usage;
}

static bool uses_any(const ir_list *list, regset_t regs)
{
    vec_each (op, list)
        if (op->insn && op->insn->uses & regs)
            return true;
    return false;
}

enum {
    MOVES_TO_SWAP_CURSOR = 4,
    MOVES_TO_CHANGE_CURSOR = 3,
    MOVES_TO_FETCH = 2
};

/* The register for what a tool needs all the time. */
static uint8_t choose_workhorse(const struct usage *usage)
{
    uint8_t best = arch->standard_layout.cursor;
    uint64_t least = MOVES_TO_SWAP_CURSOR * usage->blocks_using[best];
    for (uint8_t reg = 0; reg < arch->register_count; reg++) {
        uint64_t cost = MOVES_TO_SWAP_CURSOR * usage->blocks_using[reg] +
                        MOVES_TO_CHANGE_CURSOR * usage->crossings;
        if (arch->cursor_choices & reg_bit(reg) && cost < least) {
            best = reg;
            least = cost;
        }
    }
    return best;
}

static regset_t if_worth_borrowing(const struct usage *usage, uint8_t reg)
{
    return MOVES_TO_FETCH * usage->blocks_using[reg] > usage->crossings ? 0 : reg_bit(reg);
}

struct layout plan_layout(const ir_list *list, enum tool tool)
{
    struct layout layout = standard_layout_of(tool, VERSION_RECORDING);
    if (!uses_any(list, layout.parked))
        return layout;

    struct usage usage = measure(list);
    layout.parked = if_worth_borrowing(&usage, arch->scratch);
    if (tool == TOOL_TRACE) {
        layout.cursor = choose_workhorse(&usage);
        layout.parked |= reg_bit(layout.cursor);
        return layout;
    }
    layout.parked |= if_worth_borrowing(&usage, arch->spare);
    if (tool == TOOL_EDGES && !layout.parked)
        layout.parked = reg_bit(choose_workhorse(&usage));
    return layout;
}
