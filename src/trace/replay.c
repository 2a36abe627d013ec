#include "trace/replay.h"

const char *replay_fault_describe(enum replay_fault fault)
{
    static const char *const descriptions[] = {
        [REPLAY_OK] = "nothing is wrong",
        [REPLAY_UNKNOWN_THREAD] = "its thread is not described",
        [REPLAY_UNKNOWN_BLOCK] = "no code is described there",
        [REPLAY_BAD_TOKEN] = "its steps are malformed",
        [REPLAY_WRONG_STEP] = "the next step is of the wrong kind for the branch",
        [REPLAY_END_MISSED] = "its steps run out before its end",
    };
    return descriptions[fault];
}

static bool leaves_outcome(const struct linked_block *block)
{
    if (block->kind == BRANCH_JUMP || block->kind == BRANCH_CALL)
        return branch_goes_backward(block_branch_address(block), block->target);
    return block->kind == BRANCH_CONDITIONAL;
}

static void follow(struct replay *replay, bool taken, addr_t to, const struct linked_block *newest)
{
    struct replayed_branch branch = {replay->block, taken, to,
                                     block_as_of(newest, replay->generation)};
    replay->address = to;
    replay->block = branch.next;
    if (replay->visit && branch.block->kind != BRANCH_NONE)
        replay->visit(replay->context, &branch);
}

/* Passes a block with no indirect branch, and takes an outcome from the token if it left one. */
static enum replay_fault pass_direct(struct replay *replay, struct token *token)
{
    const struct linked_block *block = replay->block;
    bool taken = block->kind != BRANCH_NONE;
    if (leaves_outcome(block)) {
        if (token->outcomes == TOKEN_EMPTY)
            return token->last ? REPLAY_END_MISSED : REPLAY_WRONG_STEP;
        taken = (token->outcomes & 1) == STEP_TAKEN;
        token->outcomes >>= 1;
        if (!taken && block->kind != BRANCH_CONDITIONAL)
            return REPLAY_WRONG_STEP;
    }
    follow(replay, taken, taken ? block->target : block->end,
           taken ? block->at_target : block->at_end);
    return REPLAY_OK;
}

static enum replay_fault pass_indirect(struct replay *replay, struct token token)
{
    if (token.outcomes != TOKEN_EMPTY)
        return REPLAY_WRONG_STEP;
    if (token.last)
        return REPLAY_END_MISSED;
    follow(replay, true, token.address, blocks_newest(replay->blocks, token.address));
    return REPLAY_OK;
}

static bool is_at(const struct replay *replay, const struct linked_block *block, addr_t address)
{
    return replay->address == address ||
           (block && range_has((struct range){block->start, block->end}, address));
}

/* Each turn of the loop takes an outcome or moves to a higher address, so it ends. */
enum replay_fault replay_token(struct replay *replay, struct token token)
{
    if (!token.outcomes)
        return REPLAY_BAD_TOKEN;
    bool only_outcomes = token.outcomes >= TOKEN_FULL && !token.last;
    if (!replay->block)
        replay->block = blocks_find(replay->blocks, replay->address, replay->generation);
    for (;;) {
        const struct linked_block *block = replay->block;
        if (token.outcomes == TOKEN_EMPTY && only_outcomes)
            return REPLAY_OK;
        if (token.outcomes == TOKEN_EMPTY && token.last && is_at(replay, block, token.address)) {
            replay->address = token.address;
            replay->block = NULL;
            return REPLAY_OK;
        }
        if (!block)
            return REPLAY_UNKNOWN_BLOCK;
        if (block_is_indirect(block))
            return pass_indirect(replay, token);
        enum replay_fault fault = pass_direct(replay, &token);
        if (fault)
            return fault;
    }
}

enum replay_fault replay_tokens(struct replay *replay, struct tokens tokens)
{
    for (;;) {
        struct token token = tokens_next(&tokens);
        enum replay_fault fault = replay_token(replay, token);
        if (fault || token.last)
            return fault;
    }
}

enum replay_fault
replay_if_sound(struct replay *replay, struct tokens tokens,
                void (*visit)(void *context, const struct replayed_branch *branch), void *context)
{
    struct replay visiting = *replay;
    visiting.visit = visit;
    visiting.context = context;
    enum replay_fault fault = replay_tokens(replay, tokens);
    return fault ? fault : replay_tokens(&visiting, tokens);
}
