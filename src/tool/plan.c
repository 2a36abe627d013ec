/* perch/plan.h: from a tool's blocks and ways to the intermediate form. */
#include "arch/backend.h"
#include "tool/internal.h"

enum {
    LONGEST_BLOCK = 512
};

typedef VEC(struct perch_block *) block_list;

struct perch_plan {
    const struct planning *planning;
    struct perch_process *process;
    block_list blocks;
    uint32_t placed;
    size_t insns;
};

void perch_on_plan(void (*callback)(struct perch_plan *, perch_addr))
{
    if (!tool_is_starting(__func__) || !tool_require(callback, "%s needs a callback", __func__))
        return;
    toolbox.needs_cache = true;
    toolbox.needs.plans = toolbox.current->request->name;
    toolbox.current->on_plan = callback;
}

struct toolbox_pacing *toolbox_pacing(void)
{
    return &toolbox.pacing;
}

static bool may_steer(const char *function)
{
    return tool_require(toolbox.needs.plans && !toolbox.is_starting,
                        "%s is for a tool that has called perch_on_plan, and has started",
                        function);
}

void perch_set_pace(enum perch_pace pace)
{
    if (may_steer(__func__) && tool_require(pace <= PERCH_NATIVE, "there is no such pace"))
        toolbox.pacing.pace = pace;
}

void perch_plan_anew(const perch_addr *blocks, size_t count)
{
    if (!may_steer(__func__))
        return;
    toolbox.pacing.round++;
    toolbox.pacing.ahead.count = toolbox.pacing.dropped.count = 0;
    for (size_t i = 0; i < count; i++)
        vec_push(&toolbox.pacing.dropped, blocks[i]);
    toolbox.pacing.is_ready = false;
}

void perch_plan_ahead(perch_addr start, unsigned classes)
{
    if (may_steer(__func__))
        vec_push(&toolbox.pacing.ahead,
                 (struct expectation){.pc = start,
                                      .arrival = classes & PERCH_CALL ? ARRIVAL_CALL : ARRIVAL_JUMP,
                                      .is_indirect = classes & PERCH_INDIRECT});
}

bool perch_plans_are_ready(void)
{
    return toolbox.pacing.is_ready;
}

bool perch_plan_has_code_for(const struct perch_plan *plan, perch_addr address)
{
    return planning_has_code_for(plan->planning, address);
}

static addr_t start_of(const struct perch_block *block)
{
    return block->own->pc;
}

static const struct insn *branch_of(const struct perch_block *block)
{
    return vec_last(&block->insns)->insn;
}

/* Returns how many there are, or 0. */
static size_t decode_block(const struct perch_plan *plan, addr_t pc, struct insn *out)
{
    size_t most = MIN(plan->planning->most_insns - plan->insns, (size_t)LONGEST_BLOCK);
    for (size_t i = 0; i < most && planning_decode(plan->planning, pc, &out[i]); i++) {
        if (out[i].branch != BRANCH_NONE)
            return i + 1;
        pc = insn_end(&out[i]);
    }
    return 0;
}

struct perch_block *perch_plan_add(struct perch_plan *plan, perch_addr address, uint32_t weight,
                                   bool is_copy)
{
    static struct insn insns[LONGEST_BLOCK];
    bool is_first = !plan->blocks.count;
    size_t count = decode_block(plan, address, insns);
    if (!count || !tool_require(!is_first || (address == plan->planning->start && !is_copy),
                                "a plan's first block is at its start, and is no copy"))
        return NULL;
    struct perch_block *block = NEW(struct perch_block);
    *block = (struct perch_block){
        .plan = plan,
        .own = memcpy(mem_zeroed(count, sizeof *insns), insns, count * sizeof *insns),
        .weight = MAX(weight, 1U),
        .number = is_first ? plan->placed++ : NO_BLOCK,
        .is_copy = is_copy || !planning_may_own(plan->planning, address),
    };
    vec_reserve(&block->insns, count);
    for (size_t i = 0; i < count; i++)
        vec_push(&block->insns,
                 (struct perch_insn){.insn = &block->own[i], .process = plan->process});
    vec_push(&plan->blocks, block);
    plan->insns += count;
    return block;
}

/* A guard that fails goes to the code that stands for the call, which must not be this very one. */
bool perch_plan_expect(struct perch_block *from, perch_addr target)
{
    const struct insn *branch = from->plan ? branch_of(from) : NULL;
    if (!tool_require(branch, "the block is in no plan") || !target || from->foreseen)
        return false;
    if (branch->branch == BRANCH_INDIRECT_CALL && branch == from->own) {
        if (from == from->plan->blocks.items[0] || branch->pc == from->plan->planning->start)
            return false;
        from->is_copy = true;
    } else if (branch->branch != BRANCH_INDIRECT_JUMP && branch->branch != BRANCH_INDIRECT_CALL) {
        return false;
    }
    from->foreseen = target;
    return true;
}

bool perch_plan_follow(struct perch_block *from, struct perch_block *to)
{
    if (!tool_require(from->plan && from->plan == to->plan, "the blocks are not of one plan"))
        return false;
    const struct insn *branch = branch_of(from);
    enum branch_kind kind = branch->branch;
    addr_t address = start_of(to);
    if (address == insn_end(branch) &&
        (kind == BRANCH_CONDITIONAL || kind == BRANCH_CALL || kind == BRANCH_INDIRECT_CALL)) {
        from->at_end = to;
        return true;
    }
    if (kind == BRANCH_RETURN && !branch->pops_more)
        from->foreseen = address;
    else if (!branch_is_direct(kind))
        perch_plan_expect(from, address);
    if (address != (branch_is_direct(kind) ? branch->target : from->foreseen))
        return false;
    from->at_target = to;
    return true;
}

void perch_plan_place(struct perch_plan *plan, struct perch_block *block)
{
    if (tool_require(block->plan == plan, "the block is not of this plan") &&
        block->number == NO_BLOCK)
        block->number = plan->placed++;
}

/* A stack may be anywhere, so any store could reach it. */
static bool keeps_return_address(struct perch_block *block)
{
    vec_each (insn, &block->insns) {
        enum branch_kind kind = insn->insn->branch;
        const struct insn_view *view = insn_view_of(insn);
        if (insn->insn->writes & reg_bit(arch->link) || insn->first || kind == BRANCH_CALL ||
            kind == BRANCH_INDIRECT_CALL ||
            (kind != BRANCH_RETURN && arch->link == NO_REGISTER &&
             view->writes & reg_bit(arch->sp)))
            return false;
        for (size_t i = 0; i < view->operand_count && arch->link == NO_REGISTER; i++)
            if (view->operands[i].writes)
                return false;
    }
    return block->is_copy;
}

static bool is_inlined_call(const struct perch_block *block)
{
    enum branch_kind kind = branch_of(block)->branch;
    return block->at_target && (kind == BRANCH_CALL || kind == BRANCH_INDIRECT_CALL);
}

/* Whether every way back from a return leads to its inlined call, past nothing that could change
 * the return address. */
static bool return_is_certain(struct perch_block *last)
{
    struct perch_block *callee[16] = {last};
    size_t count = 1;
    for (size_t i = 0; i < count; i++) {
        if (!keeps_return_address(callee[i]))
            return false;
        vec_each (item, &last->plan->blocks) {
            struct perch_block *before = *item;
            if (before->at_target == callee[i] && is_inlined_call(before) &&
                insn_end(branch_of(before)) == last->foreseen)
                continue;
            bool is_new = before->at_target == callee[i] || before->at_end == callee[i];
            if (is_new && branch_of(before)->branch == BRANCH_RETURN)
                return false;
            for (size_t known = 0; known < count; known++)
                is_new &= callee[known] != before;
            if (is_new && count == COUNT_OF(callee))
                return false;
            if (is_new)
                callee[count++] = before;
        }
    }
    return true;
}

static uint32_t number_of(const struct perch_block *block)
{
    return block ? block->number : NO_BLOCK;
}

static void go_on(ir_list *out, addr_t pc, const struct perch_block *to)
{
    ir_add_fall_through(out, pc);
    vec_last(out)->number = number_of(to);
}

/* With neither way next, the likelier takes only one branch. */
static void list_conditional(const struct perch_block *block, ir_list *out)
{
    const struct insn *insn = branch_of(block);
    const struct perch_block *taken = block->at_target;
    const struct perch_block *other = block->at_end;
    uint32_t next = block->number + 1;
    bool inverts =
        cpu_can_invert(insn) && number_of(other) != next &&
        (number_of(taken) == next || (other && (!taken || other->weight > taken->weight)));
    ir_add_instruction(out, insn);
    struct ir_op *op = vec_last(out);
    op->is_inverted = inverts;
    op->target = inverts ? insn_end(insn) : insn->target;
    op->number = number_of(inverts ? other : taken);
    go_on(out, inverts ? insn->target : insn_end(insn), inverts ? taken : other);
}

static void list_call(const struct perch_block *block, ir_list *out)
{
    const struct insn *insn = branch_of(block);
    addr_t callee = block->foreseen ?: insn->target;
    struct ir_op op = {IR_GUARD,           .number = NO_BLOCK, .pc = insn->pc,
                       .target = insn->pc, .insn = insn,       .foreseen = callee};
    if (block->foreseen)
        vec_push(out, op);
    op.kind = block->at_target ? IR_CALL_INLINE : IR_CALL;
    op.target = callee;
    if (block->foreseen || insn->branch == BRANCH_CALL)
        vec_push(out, op);
    else
        ir_add_instruction(out, insn);
    if (block->at_target)
        go_on(out, callee, block->at_target);
    else
        go_on(out, insn_end(insn), block->at_end);
}

static void list_branch(struct perch_block *block, ir_list *out)
{
    const struct insn *insn = branch_of(block);
    if (insn->branch == BRANCH_CONDITIONAL) {
        list_conditional(block, out);
    } else if (insn->branch == BRANCH_CALL || insn->branch == BRANCH_INDIRECT_CALL) {
        list_call(block, out);
    } else if (block->foreseen) {
        ir_add_instruction(out, insn);
        struct ir_op *op = vec_last(out);
        op->target = block->foreseen;
        op->is_expected = insn->branch != BRANCH_RETURN;
        op->is_certain = !op->is_expected && return_is_certain(block);
        op->kind = op->is_expected ? IR_JUMP_TO : IR_RETURN_INLINE;
        go_on(out, block->foreseen, block->at_target);
    } else {
        ir_add_instruction(out, insn);
        vec_last(out)->number = number_of(block->at_target);
    }
}

/* Of several blocks at one address, the first stands for it. */
static void list_block(struct perch_block *block, struct map *owned, ir_list *out)
{
    size_t records = 0;
    bool is_copy = block->is_copy || map_get(owned, start_of(block));
    if (!is_copy)
        map_set(owned, start_of(block), true);
    vec_push(out, (struct ir_op){IR_BLOCK, .is_copied = is_copy, .number = block->number,
                                 .weight = block->weight, .pc = start_of(block)});
    vec_each (insn, &block->insns)
        if (!weave_planned(insn, &records, out) && insn->insn->branch == BRANCH_NONE)
            ir_add_instruction(out, insn->insn);
    list_branch(block, out);
}

static int compare_places(const void *a, const void *b)
{
    return ORDER((*(struct perch_block *const *)a)->number,
                 (*(struct perch_block *const *)b)->number);
}

static void free_blocks(block_list *blocks)
{
    vec_each (block, blocks) {
        vec_each (insn, &(*block)->insns)
            free(insn->text);
        vec_free(&(*block)->insns);
        free((*block)->own);
        free(*block);
    }
    blocks->count = 0;
}

/* The list points into the plan, which lasts until the next. */
bool toolbox_plan(struct perch_process *process, const struct planning *planning, ir_list *out)
{
    static struct perch_plan plan;
    AUTO(map_free) struct map owned = {0};
    free_blocks(&plan.blocks);
    plan = (struct perch_plan){planning, process, plan.blocks, 0, 0};
    values_begin_region();
    each_tool (tool)
        if (tool->on_plan && !toolbox.error)
            tool->on_plan(&plan, planning->start);
    bool is_wanted = plan.blocks.count && !toolbox.error;
    vec_each (block, &plan.blocks)
        perch_plan_place(&plan, *block);
    vec_sort(&plan.blocks, compare_places);
    if (is_wanted) {
        const struct perch_block *first = plan.blocks.items[0];
        uint32_t weight = first->weight;
        if (out->count)
            out->items[0].weight = weight;
        go_on(out, planning->start, first);
        vec_each (block, &plan.blocks)
            list_block(*block, &owned, out);
    }
    values_end_region();
    return is_wanted;
}
