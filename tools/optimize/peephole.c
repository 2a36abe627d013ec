/* The passes that change single instructions.
 *
 * A load from the stack takes its value from a register that has just been stored there, or loaded
 * from there. Nothing else may have touched memory in between but such plain moves. So even a
 * thread that knows the address cannot tell it from a load that came a little earlier. */
#include "optimize.h"

#include <perch/flow.h>

enum {
    REGISTERS = 32
};

struct move {
    bool is_load;
    unsigned reg;
    int64_t offset;
    size_t size; /* 0 for none */
};

/* It may pass through a temporary. All zero if the instruction does anything else. */
static struct perch_flow only_copy_in(struct perch_insn *insn)
{
    const struct perch_flow *first = perch_insn_flow(insn, 0);
    if (!first || first->deed != PERCH_FLOW_COPY || perch_insn_flow(insn, 2))
        return (struct perch_flow){0};
    struct perch_flow whole = *first;
    const struct perch_flow *second = perch_insn_flow(insn, 1);
    if (!second)
        return whole;
    if (second->deed != PERCH_FLOW_COPY || whole.to.holder != PERCH_IN_TEMPORARY ||
        memcmp(&whole.to, &second->from[0], sizeof whole.to) != 0)
        return (struct perch_flow){0};
    whole.to = second->to;
    return whole;
}

/* Between a whole word of the stack and a register, with no other effect. */
static struct move move_in(struct perch_insn *insn)
{
    const struct perch_access *access = perch_insn_access(insn, 0);
    unsigned sp = perch_register_with(PERCH_STACK_POINTER);
    if (!access || access->anchor != PERCH_FROM_STACK || !access->is_fixed || access->is_ordered ||
        access->reads == access->writes || (access->size != 4 && access->size != 8) ||
        perch_insn_access(insn, 1) || perch_insn_writes(insn) >> sp & 1)
        return (struct move){0};
    struct perch_flow flow = only_copy_in(insn);
    struct perch_datum memory = access->reads ? flow.from[0] : flow.to;
    struct perch_datum reg = access->reads ? flow.to : flow.from[0];
    if (memory.holder != PERCH_IN_MEMORY || reg.holder != PERCH_IN_REGISTER || reg.number == sp ||
        reg.offset || memory.offset || memory.size != access->size ||
        reg.size != (access->reads ? 8 : access->size))
        return (struct move){0};
    return (struct move){access->reads, reg.number, access->offset, access->size};
}

static bool overlap(struct move a, struct move b)
{
    return a.offset < b.offset + (int64_t)b.size && b.offset < a.offset + (int64_t)a.size;
}

/* One that has no operands may be a barrier. */
static bool keeps_knowledge(struct perch_insn *insn)
{
    return !perch_insn_is(insn, PERCH_LOAD | PERCH_STORE) && perch_insn_reads(insn) &&
           !(perch_insn_writes(insn) >> perch_register_with(PERCH_STACK_POINTER) & 1) &&
           __builtin_popcount(perch_insn_writes(insn)) < 2;
}

static bool take_from_register(struct perch_insn *insn, struct move load, const struct move *held)
{
    for (unsigned reg = 0; reg < REGISTERS; reg++) {
        if (held[reg].size != load.size || held[reg].offset != load.offset)
            continue;
        if (reg == load.reg && load.size == 8)
            perch_remove(insn);
        else
            perch_replace_with_move(insn, load.reg, reg, load.size);
        return true;
    }
    return false;
}

/* A load must not move in front of another that is really made. */
static bool forward(struct perch_insn *insn, struct move *held)
{
    struct move move = move_in(insn);
    bool is_gone = move.size && move.is_load && take_from_register(insn, move, held);
    bool forgets_all = move.size ? move.is_load && !is_gone : !keeps_knowledge(insn);
    for (unsigned reg = 0; reg < REGISTERS; reg++)
        if (forgets_all || perch_insn_writes(insn) >> reg & 1 ||
            (move.size && !move.is_load && overlap(move, held[reg])))
            held[reg].size = 0;
    if (move.size)
        held[move.reg] = move;
    return is_gone;
}

void peephole_improve(struct perch_block *block)
{
    struct move held[REGISTERS] = {0};
    for (size_t i = 0; i + 1 < perch_block_length(block); i++) {
        struct perch_insn *insn = perch_block_insn(block, i);
        if (is_on[PASS_LOADS] && forward(insn, held))
            deeds[PASS_LOADS]++;
        else if (is_on[PASS_TUNING])
            deeds[PASS_TUNING] += perch_improve(insn);
    }
}
