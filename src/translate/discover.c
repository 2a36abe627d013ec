#include "translate/discover.h"

#include "translate/exclusive.h"

enum {
    MARK_DECODED = 1,
    MARK_LEADER = 2
};

struct walk {
    struct discovery *found;
    const struct region_request *request;
};

static uint8_t *mark_at(const struct walk *walk, addr_t pc)
{
    return &walk->found->marks[pc - walk->request->bounds.start];
}

/* Asks for a block to start at the address. Returns whether that is in this region. */
static bool add_leader(const struct walk *walk, addr_t pc)
{
    const struct region_request *request = walk->request;
    if (!range_has(request->bounds, pc))
        return false;
    if (*mark_at(walk, pc) & MARK_LEADER)
        return true;
    if (request->is_translated(request->context, pc))
        return false;
    *mark_at(walk, pc) |= MARK_LEADER;
    vec_push(&walk->found->leaders, pc);
    return true;
}

static bool is_full(const struct walk *walk)
{
    return walk->found->insn_count >= walk->request->usual_insns;
}

static bool ends_block(const struct insn *insn)
{
    return insn->branch != BRANCH_NONE || insn->role != INSN_PLAIN;
}

static bool goes_on_after(const struct insn *insn)
{
    return insn->role != INSN_NATIVE && insn->role != INSN_TRAP && insn->branch != BRANCH_JUMP &&
           insn->branch != BRANCH_INDIRECT_JUMP && insn->branch != BRANCH_RETURN;
}

/* These instructions get no marks, so whatever else leads to them decodes them anew. Returns the
 * last. */
static const struct insn *decode_sequence(const struct walk *walk, struct insn *load)
{
    const struct region_request *request = walk->request;
    struct insn *last = load;
    addr_t other_way = 0;
    for (addr_t pc = insn_end(load); last < load + load->sequence_rest;) {
        module_decode(request->modules, request->module, pc, ++last);
        last->is_in_sequence = true;
        bool turns = last->branch != BRANCH_NONE && load->sequence_turns;
        if (last->branch != BRANCH_NONE)
            other_way = turns ? insn_end(last) : last->target;
        pc = turns ? last->target : insn_end(last);
    }
    if (load->sequence_turns && !range_has(request->bounds, last->pc)) {
        exclusive_give_up(load);
        return load;
    }
    add_leader(walk, other_way);
    walk->found->insn_count += load->sequence_rest;
    return last;
}

static bool is_blank(const struct insn *insn)
{
    static const uint8_t zeros[MAX_INSN_SIZE];
    return !memcmp(insn->bytes, zeros, insn->size);
}

/* Such bytes may yet become code, or go on in another module. So they are left to a miss. */
static bool is_undecided(const struct region_request *request, const struct insn *insn)
{
    const struct module *module = request->module;
    if (insn->pc == request->start)
        return false;
    if (module->is_generated)
        return insn->role == INSN_NATIVE || is_blank(insn);
    return insn->role == INSN_NATIVE && module->mapping.range.end - insn->pc < MAX_INSN_SIZE;
}

static bool is_call(const struct insn *insn)
{
    return insn->branch == BRANCH_CALL || insn->branch == BRANCH_INDIRECT_CALL;
}

/* A run ends only where a block does. In the trace, a block that was cut elsewhere could hide the
 * blocks of another region, and lead to an address where none starts. */
static void decode_run(const struct walk *walk, addr_t pc)
{
    struct discovery *found = walk->found;
    const struct region_request *request = walk->request;
    struct run run = {pc, (uint32_t)found->insn_count, 0};

    const size_t room_for_sequence = UINT8_MAX;
    while (found->insn_count < MAX_REGION_INSNS - room_for_sequence &&
           range_has(request->module->mapping.range, pc)) {
        bool is_unmarked = request->wants_whole_blocks && pc != run.start;
        if (!is_unmarked && *mark_at(walk, pc) & MARK_DECODED) {
            add_leader(walk, pc);
            break;
        }
        struct insn *first = &found->insns[found->insn_count];
        module_decode(request->modules, request->module, pc, first);
        if (is_undecided(request, first))
            break;
        found->insn_count++;
        *mark_at(walk, pc) |= is_unmarked ? 0 : MARK_DECODED;
        const struct insn *insn = decode_sequence(walk, first);
        run.count = (uint32_t)found->insn_count - run.first;

        if (insn->branch == BRANCH_CONDITIONAL || insn->branch == BRANCH_JUMP)
            add_leader(walk, insn->target);
        pc = insn_end(insn);
        if (!goes_on_after(insn) || (request->stops_at_calls && is_call(insn)) ||
            (ends_block(insn) && (is_full(walk) || !add_leader(walk, pc))) ||
            (ends_block(insn) && request->wants_whole_blocks))
            break;
    }
    if (run.count)
        vec_push(&found->runs, run);
}

static bool starts_block(const struct walk *walk, const struct run *run, const struct insn *insn)
{
    if (insn->is_in_sequence)
        return insn[-1].branch != BRANCH_NONE;
    if (walk->request->wants_whole_blocks)
        return insn == walk->found->insns + run->first;
    return *mark_at(walk, insn->pc) & MARK_LEADER;
}

/* A block within a sequence is a copy, and only the branch in front of it leads there. */
static void list_run(const struct walk *walk, const struct run *run, ir_list *list)
{
    const struct insn *insns = walk->found->insns + run->first;
    for (const struct insn *insn = insns; insn < insns + run->count; insn++) {
        if (starts_block(walk, run, insn))
            vec_push(list, (struct ir_op){.kind = IR_BLOCK,
                                          .pc = insn->pc,
                                          .is_copied = insn->is_in_sequence});
        ir_add_instruction(list, insn);

        bool is_last = insn + 1 == insns + run->count || starts_block(walk, run, insn + 1);
        bool falls = insn->role == INSN_TRAP || (insn->role == INSN_PLAIN && goes_on_after(insn));
        if (is_last && falls)
            ir_add_fall_through(list, insn_end(insn));
    }
}

/* Of the block that starts at the address; NULL if none does in this region. */
static uint16_t *number_at(const struct walk *walk, addr_t pc)
{
    struct range bounds = walk->request->bounds;
    bool is_block = range_has(bounds, pc) && *mark_at(walk, pc) == (MARK_DECODED | MARK_LEADER);
    return is_block ? &walk->found->numbers[pc - bounds.start] : NULL;
}

static void number_blocks(const struct walk *walk, ir_list *list)
{
    uint16_t count = 0;
    vec_each (op, list) {
        if (op->kind == IR_BLOCK)
            op->number = count++;
        if (op->kind == IR_BLOCK && !op->is_copied)
            *number_at(walk, op->pc) = (uint16_t)op->number;
    }
    vec_each (op, list) {
        if (!ir_is_jump(op))
            continue;
        const uint16_t *number = number_at(walk, op->target);
        op->number = number ? *number : NO_BLOCK;
        const struct ir_op *copy = op + (op->kind == IR_BRANCH ? 2 : 1);
        if (copy <= vec_last(list) && copy->is_copied && copy->pc == op->target)
            op->number = copy->number;
    }
}

static int compare_runs(const void *a, const void *b)
{
    return ORDER(((const struct run *)a)->start, ((const struct run *)b)->start);
}

void discover(struct discovery *discovery, const struct region_request *request, ir_list *out)
{
    struct walk walk = {discovery, request};
    discovery->insn_count = 0;
    discovery->leaders.count = 0;
    discovery->runs.count = 0;

    add_leader(&walk, request->start);
    for (size_t i = 0; i < discovery->leaders.count && !is_full(&walk); i++)
        decode_run(&walk, discovery->leaders.items[i]);

    vec_sort(&discovery->runs, compare_runs);
    ir_add_fall_through(out, request->start);
    vec_each (run, &discovery->runs)
        list_run(&walk, run, out);
    number_blocks(&walk, out);

    vec_each (leader, &discovery->leaders)
        *mark_at(&walk, *leader) = 0;
    for (size_t i = 0; i < discovery->insn_count; i++)
        *mark_at(&walk, discovery->insns[i].pc) = 0;
}

void discovery_free(struct discovery *discovery)
{
    vec_free(&discovery->leaders);
    vec_free(&discovery->runs);
    free(discovery);
}
