#include "translate/plan.h"

#include "arch/arch.h"
#include "translate/exclusive.h"

/* Estimates of how often things happen. */
struct usage {
    uint64_t blocks_using[MAX_REGISTERS];
    uint64_t blocks_writing[MAX_REGISTERS];
    uint64_t branches;  /* conditional ones */
    uint64_t crossings; /* into or out of the region, where the layout must be the standard one */
};

static unsigned crossings_at(const struct ir_op *op)
{
    if (op->kind == IR_CALL || op->kind == IR_CALL_TO || op->kind == IR_JUMP_TO)
        return 2;
    return op->kind == IR_ENTER || op->kind == IR_RETURN;
}

/* For each operation, how many more loops it is in than the one before. A loop is taken to be what
 * lies between a backward branch and its target. An interpreter's is left out: each round of that
 * runs little of it. */
static int32_t *find_loops(const ir_list *list)
{
    struct head {
        uint32_t op;
        uint32_t dispatches; /* before it */
        uint32_t end;
    };
    AUTO(mem_drop) struct head *heads = mem_zeroed(list->count, sizeof *heads);
    uint32_t blocks = 0;
    uint32_t dispatches = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        const struct ir_op *op = &list->items[i];
        dispatches += op->kind == IR_JUMP_TO;
        if (op->kind == IR_BLOCK)
            heads[blocks++] = (struct head){i, dispatches, 0};
        else if (ir_is_jump(op) && op->number < blocks &&
                 heads[op->number].dispatches == dispatches)
            heads[op->number].end = i + 1;
    }
    int32_t *changes = mem_zeroed(list->count + 1, sizeof *changes);
    for (const struct head *head = heads; head < heads + blocks; head++) {
        changes[head->op] += head->end != 0;
        changes[head->end] -= head->end != 0;
    }
    return changes;
}

/* `counted` is the registers that have been, in this block. */
static void count_once(uint64_t *blocks, regset_t *counted, regset_t regs, uint64_t weight)
{
    for (regset_t left = regs & ~*counted; left; left &= left - 1)
        blocks[__builtin_ctz(left)] += weight;
    *counted |= regs;
}

static struct usage measure(const ir_list *list)
{
    enum {
        DEEPEST = 4,
        BITS_PER_LOOP = 2
    };
    AUTO(mem_drop) int32_t *changes = find_loops(list);
    struct usage usage = {0};
    regset_t used = 0;
    regset_t written = 0;
    int32_t depth = 0;
    uint64_t known = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct ir_op *op = &list->items[i];
        depth += changes[i];
        if (op->weight)
            known = op->weight;
        uint64_t weight = known ?: UINT64_C(1) << BITS_PER_LOOP * MIN(depth, DEEPEST);
        bool leaves = ir_is_jump(op) && op->number == NO_BLOCK;
        usage.crossings += weight * crossings_at(op) + leaves;
        usage.branches += op->kind == IR_BRANCH ? weight : 0;
        if (op->kind == IR_BLOCK)
            used = written = 0;
        if (!op->insn)
            continue;
        count_once(usage.blocks_using, &used, op->insn->uses, weight);
        count_once(usage.blocks_writing, &written, op->insn->writes, weight);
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
    MOVES_TO_UPDATE = 2, /* besides the load: the next one waits for the store */
    MOVES_TO_CROSS = 2,  /* likewise */
};

/* The register for something that is needed all the time, and that other regions keep in `usual`.
 */
static uint8_t choose_workhorse(const struct usage *usage, uint8_t usual, regset_t taken)
{
    regset_t choices = arch->cursor_choices & ~taken;
    uint8_t best = usual;
    uint64_t least =
        choices & reg_bit(usual) ? MOVES_TO_SWAP_CURSOR * usage->blocks_using[usual] : UINT64_MAX;
    for (uint8_t reg = 0; reg < arch->register_count; reg++) {
        uint64_t cost = MOVES_TO_SWAP_CURSOR * usage->blocks_using[reg] +
                        MOVES_TO_CHANGE_CURSOR * usage->crossings;
        if (choices & reg_bit(reg) && cost < least) {
            best = reg;
            least = cost;
        }
    }
    return best;
}

/* `wanted` are those that would otherwise be borrowed at about half of the branches. */
static regset_t worth_borrowing(const struct usage *usage, regset_t regs, regset_t wanted)
{
    for (regset_t left = regs; left; left &= left - 1) {
        unsigned reg = (unsigned)__builtin_ctz(left);
        uint64_t cost = usage->blocks_using[reg] + MOVES_TO_UPDATE * usage->blocks_writing[reg];
        uint64_t gain =
            MOVES_TO_CROSS * usage->crossings + (wanted & reg_bit(reg) ? usage->branches : 0);
        if (cost > gain)
            regs &= ~reg_bit(reg);
    }
    return regs;
}

struct layout plan_layout(const ir_list *list, enum tool tool, enum version version)
{
    const struct layout standard = standard_layout_of(tool, version);
    if (!uses_any(list, standard.parked))
        return standard;

    struct usage usage = measure(list);
    struct layout layout = standard;
    regset_t taken = exclusive_registers(list);
    regset_t held = reg_bit(standard.base) | reg_bit(standard.cursor);
    bool has_tool = version == VERSION_RECORDING && tool != TOOL_NONE;
    layout.parked = worth_borrowing(&usage, standard.parked & ~held & ~taken,
                                    has_tool ? arch->used_by_tools : 0);
    if (standard.base != NO_REGISTER)
        layout.base = choose_workhorse(&usage, standard.base, taken | reg_bit(arch->spare));
    if (standard.cursor != CURSOR_IN_SLOT)
        layout.cursor = choose_workhorse(&usage, standard.cursor,
                                         taken | reg_bit(layout.base) | reg_bit(standard.base));
    layout.parked |= reg_bit(layout.base) | reg_bit(layout.cursor);
    if (tool == TOOL_EDGES && !layout.parked)
        layout.parked = reg_bit(choose_workhorse(&usage, arch->spare, taken));
    return layout;
}
