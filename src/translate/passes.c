#include "translate/passes.h"

#include "arch/arch.h"
#include "translate/exclusive.h"

static void insert(ir_list *out, enum ir_kind kind, const struct ir_op *before)
{
    struct ir_op op = *before;
    op.kind = kind;
    vec_push(out, op);
}

/* Whether the operation starts a jump that may close a loop. Calls are checked by the callee. */
static bool may_loop(const struct ir_op *op)
{
    if (op->kind == IR_TARGET)
        return op->insn->branch == BRANCH_INDIRECT_JUMP;
    return ir_is_jump(op) && ir_goes_backward(op);
}

/* Counts down at every callee's entry and in front of every jump that may loop. These places
 * depend on the native code alone, which makes bursts deterministic. The count is cheaper one
 * instruction earlier, if that kills the flags. */
static void count_checks(const ir_list *in, ir_list *out)
{
    vec_each (op, in) {
        bool is_early = op->kind == IR_COPY && op->flags_dead && may_loop(&op[1]);
        if (is_early || (may_loop(op) && !(op[-1].kind == IR_COPY && op[-1].flags_dead)))
            insert(out, IR_COUNT_DOWN, op);
        vec_push(out, *op);
        if (op->kind == IR_ENTER || op->kind == IR_CALL_INLINE)
            vec_push(out, (struct ir_op){.kind = IR_COUNT_DOWN});
    }
}

static bool starts_call_or_return(const struct ir_op *op)
{
    if (op->kind == IR_TARGET)
        return op->insn->branch == BRANCH_INDIRECT_CALL;
    return op->kind == IR_CALL || op->kind == IR_CALL_INLINE || op->kind == IR_RETURN ||
           op->kind == IR_RETURN_INLINE;
}

static void stamp_calls(const ir_list *in, ir_list *out)
{
    vec_each (op, in) {
        if (starts_call_or_return(op))
            insert(out, IR_STAMP, op);
        vec_push(out, *op);
    }
}

/* Whether control can leave the region other than by returning. */
static bool passes_control_on(const ir_list *list)
{
    vec_each (op, list)
        if (op->kind == IR_CALL || op->kind == IR_CALL_TO ||
            (ir_is_jump(op) && op->number == NO_BLOCK))
            return true;
    return false;
}

/* The index of the operation that starts the transfer at the end of the block. */
static size_t end_of_body(const ir_list *list, size_t index)
{
    while (list->items[index].kind == IR_COPY || list->items[index].kind == IR_SUBSTITUTE ||
           list->items[index].kind == IR_STATEMENT || list->items[index].kind == IR_CHECK_CODE ||
           list->items[index].kind == IR_SCREEN)
        index++;
    return index;
}

/* Where a check in the block is cheapest: with the flags dead if possible, else at its end. */
static size_t place_for_check(const ir_list *list, size_t first, size_t end)
{
    for (size_t i = end; i-- > first;)
        if (list->items[i].flags_dead)
            return i;
    return end;
}

/* Whether a row of such regions could fill the spare half of a chunk before it is very long. */
static bool writes_much(const ir_list *list)
{
    enum {
        NEGLIGIBLE_BYTES = 32
    };
    size_t bytes = 0;
    vec_each (op, list)
        bytes += op->kind == IR_RETURN_INLINE || op->kind == IR_STAMP ? STEP_WIDE_SIZE
                                                                      : op->kind == IR_BRANCH;
    return bytes > NEGLIGIBLE_BYTES;
}

/* Checks the ring on every cycle: in blocks that may loop, and on the way from a callee's entry to
 * its own calls. A return checks by itself. Code that only runs forward gets a check now and then,
 * to stay far within the spare half of a chunk. A thread goes on from a check as at a new block, so
 * with tools it stands at a block's start. */
static void check_ring(const ir_list *in, ir_list *out, bool has_tools)
{
    enum {
        MOST_UNCHECKED_BLOCKS = 128
    };
    bool entry_needs_check = writes_much(in) && passes_control_on(in);
    size_t unchecked = 0;
    size_t check_at = SIZE_MAX;

    for (size_t i = 0; i < in->count; i++) {
        const struct ir_op *op = &in->items[i];
        if (op->kind == IR_ENTER)
            entry_needs_check = passes_control_on(in);

        /* The entry's own jump: it can leave the check to the block that it falls into. */
        if (entry_needs_check && op->kind == IR_JUMP &&
            !(i + 1 < in->count && op[1].pc == op->target)) {
            check_at = i;
            entry_needs_check = false;
        }
        if (op->kind == IR_BLOCK) {
            size_t end = end_of_body(in, i + 1);
            const struct ir_op *transfer = &in->items[end];
            if (entry_needs_check || transfer->kind == IR_COUNT_DOWN || may_loop(transfer) ||
                ++unchecked == MOST_UNCHECKED_BLOCKS) {
                check_at = has_tools ? i + 1 : place_for_check(in, i + 1, end);
                entry_needs_check = false;
                unchecked = 0;
            }
        }
        if (i == check_at)
            insert(out, IR_CHECK_RING, op);
        vec_push(out, *op);
    }
}

static bool leaves_a_step(const struct ir_op *op)
{
    return op->kind == IR_BRANCH || ir_goes_backward(op);
}

/* Leaves the steps of base/branch.h. A return's step is part of the return itself. */
static void record_branches(const ir_list *in, ir_list *out)
{
    for (size_t i = 0; i < in->count; i++) {
        const struct ir_op *op = &in->items[i];
        /* A CPU fuses a comparison with the branch after it, so the step goes in front of both. */
        bool precedes_branch = op->kind == IR_COPY && op[1].kind == IR_BRANCH;
        bool follows_copy = op->kind == IR_BRANCH && op[-1].kind == IR_COPY;
        if (precedes_branch || (leaves_a_step(op) && !follows_copy))
            insert(out, IR_STEP, op);
        if (op->kind == IR_JUMP_TO || op->kind == IR_CALL_TO)
            insert(out, IR_STEP_TARGET, op);
        vec_push(out, *op);
        if (op->kind == IR_BRANCH)
            insert(out, IR_NOT_TAKEN, op);
    }
}

static void insert_count(ir_list *out, struct counters *counters, enum ir_kind kind,
                         const struct ir_op *before, addr_t branch)
{
    insert(out, kind, before);
    vec_last(out)->number = (uint32_t)counters->direct.count;
    vec_push(&counters->direct, (struct counter){branch, kind == IR_COUNT_NOT_TAKEN});
}

static bool falls_into_block(const ir_list *list, const struct ir_op *branch)
{
    return branch + 3 <= vec_last(list) && branch[1].kind == IR_JUMP &&
           branch[2].kind == IR_BLOCK && branch[2].number == branch[1].number;
}

/* Whether the block begins with plain instructions that lead to dead flags, near enough for a
 * point's since_branch. */
static bool kills_flags_soon(const struct ir_op *block)
{
    const struct ir_op *op = block + 1;
    while (op->kind == IR_COPY && !op->flags_dead)
        op++;
    return op > block + 1 && op->flags_dead && op->pc - block->pc <= UINT8_MAX - MAX_INSN_SIZE;
}

/* A count is cheapest where the flags are dead. So that it can wait for that, a block that only a
 * branch not taken leads to loses its label. */
static void join_blocks(const ir_list *in, ir_list *out)
{
    AUTO(mem_drop) uint32_t *ways_in = mem_zeroed(in->count, sizeof *ways_in);
    vec_each (op, in)
        if (ir_is_jump(op) && op->number != NO_BLOCK)
            ways_in[op->number]++;
    for (const struct ir_op *op = in->items; op <= vec_last(in); op++) {
        vec_push(out, *op);
        if (op->kind == IR_BRANCH && falls_into_block(in, op) && ways_in[op[2].number] == 1 &&
            kills_flags_soon(&op[2]))
            op += 2;
    }
    ir_renumber(out, (uint32_t)in->count);
}

static bool may_close_cycle(const struct ir_op *op)
{
    return ir_goes_backward(op) && !op->is_on_no_cycle;
}

static void count_edges(const ir_list *in, ir_list *out, struct counters *counters)
{
    const struct ir_op *uncounted = NULL; /* a branch whose block was joined to it */
    vec_each (op, in) {
        if (uncounted && op->flags_dead) {
            insert_count(out, counters, IR_COUNT_NOT_TAKEN, op, uncounted->pc);
            uncounted = NULL;
        }
        if (op->kind == IR_COPY && may_close_cycle(&op[1]))
            insert_count(out, counters, IR_COUNT, op, op[1].pc);
        else if (may_close_cycle(op) && op[-1].kind != IR_COPY)
            insert_count(out, counters, IR_COUNT, op, op->pc);
        bool returns = op->kind == IR_RETURN || op->kind == IR_RETURN_INLINE;
        if (returns)
            insert(out, IR_TARGET, op);
        if (returns || op->kind == IR_JUMP_TO || op->kind == IR_CALL_TO) {
            insert(out, IR_COUNT_PAIR, op);
            vec_last(out)->number = counters->pair_sites++;
        }
        vec_push(out, *op);
        if (op->kind == IR_BRANCH && op[1].kind != IR_JUMP) {
            uncounted = op;
        } else if (op->kind == IR_BRANCH) {
            insert_count(out, counters, IR_COUNT_NOT_TAKEN, op, op->pc);
            vec_last(out)->flags_dead = falls_into_block(in, op) && op[3].flags_dead;
        }
    }
}

/* Returns the list to read. The other is left empty, to be written. */
static const ir_list *turn(ir_list *list, ir_list *spare)
{
    ir_list full = *list;
    *list = *spare;
    *spare = full;
    list->count = 0;
    return spare;
}

bool passes_have_room(const struct counters *counters, const ir_list *list)
{
    return counters->direct.count + 2 * list->count <= COUNTERS &&
           counters->pair_sites + list->count <= PAIR_SITES;
}

void passes_run(const struct environment *environment, enum version version, ir_list *list,
                ir_list *spare, struct counters *counters)
{
    bool has_sequences = exclusive_registers(list);
    if (environment->bursts && !versions_are_chosen(environment) &&
        !(environment->is_triggered && version == VERSION_RECORDING))
        count_checks(turn(list, spare), list);
    if (writes_steps(environment->tool, version)) {
        if (environment->stamps)
            stamp_calls(turn(list, spare), list);
        check_ring(turn(list, spare), list, environment->has_tools);
        record_branches(turn(list, spare), list);
    } else if (version == VERSION_RECORDING && environment->tool == TOOL_EDGES) {
        join_blocks(turn(list, spare), list);
        count_edges(turn(list, spare), list, counters);
    }
    if (has_sequences)
        exclusive_clear_sequences(turn(list, spare), list);
}
