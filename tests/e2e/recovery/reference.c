#include "reference.h"

#include "cpu.h"
#include "require.h"

enum {
    MOST_MOMENTS = 20 * 1000
};

static const char *describe(const char *what, uint64_t which, uint64_t native, uint64_t found)
{
    static char text[128];
    snprintf(text, sizeof text, "%s %lu is %#lx, and natively %#lx", what, which, found, native);
    return text;
}

static const char *regs_difference(const struct regs *native, const struct regs *regs,
                                   uint64_t ignored_flags)
{
    if (regs->pc != native->pc)
        return describe("PC", 0, native->pc, regs->pc);
    for (unsigned reg = 0; reg < arch->register_count; reg++)
        if (regs->gpr[reg] != native->gpr[reg])
            return describe("register", reg, native->gpr[reg], regs->gpr[reg]);
    if ((regs->flags ^ native->flags) & ~ignored_flags)
        return describe("flags word", 0, native->flags, regs->flags);
    if (regs->slot != native->slot)
        return describe("slot base", 0, native->slot, regs->slot);
    /* Forgetting a finished call is harmless, but the kernel could restart a foreign one. */
    if (regs->syscall != NO_SYSCALL && regs->syscall != native->syscall)
        return describe("system call", 0, native->syscall, regs->syscall);
    return NULL;
}

const char *reference_difference(const struct reference *reference, const struct state *native,
                                 const struct state *state, uint64_t ignored_flags)
{
    const char *difference = regs_difference(&native->regs, &state->regs, ignored_flags);
    if (difference)
        return difference;
    uint64_t bottom = native->regs.gpr[arch->sp] - cpu_red_zone - reference->memory;
    REQUIRE(bottom < SUBJECT_STACK_SIZE, "the subject has left its stack");
    for (size_t i = bottom; i < SUBJECT_MEMORY_SIZE; i++)
        if (state->memory[i] != native->memory[i])
            return describe("memory byte", i, native->memory[i], state->memory[i]);
    return NULL;
}

static void add_target(struct reference *reference, addr_t target)
{
    vec_push(&reference->steps, STEP_TARGET);
    vec_reserve(&reference->steps, sizeof target);
    memcpy(reference->steps.items + reference->steps.count, &target, sizeof target);
    reference->steps.count += sizeof target;
}

static void add_step(struct reference *reference, const struct insn *insn, addr_t next)
{
    if (insn->branch != BRANCH_NONE)
        reference->edge_checksum += reference_edge_hash(insn->pc, next, insn->branch);
    reference->stamps += insn->branch == BRANCH_CALL || insn->branch == BRANCH_INDIRECT_CALL ||
                         insn->branch == BRANCH_RETURN;
    switch ((enum branch_kind)insn->branch) {
    case BRANCH_CONDITIONAL:
        vec_push(&reference->steps, next == insn_end(insn) ? STEP_NOT_TAKEN : STEP_TAKEN);
        break;
    case BRANCH_JUMP:
    case BRANCH_CALL:
        if (branch_goes_backward(insn->pc, next))
            vec_push(&reference->steps, STEP_TAKEN);
        break;
    case BRANCH_INDIRECT_JUMP:
    case BRANCH_INDIRECT_CALL:
    case BRANCH_RETURN:
        add_target(reference, next);
        break;
    default:
        break;
    }
}

/* What the next instruction would give if every status flag were the other way. */
static struct state try_other_flags(const struct subject *subject, const struct state *state)
{
    struct state trial = *state;
    trial.regs.flags ^= cpu_status_flags;
    subject_set(subject, &trial);
    subject_step(subject, &trial);
    subject_set(subject, state);
    return trial;
}

static struct moment moment_at(const struct reference *reference, const struct state *state)
{
    return (struct moment){.state = *state,
                           .step_bytes = reference->steps.count,
                           .stamps = reference->stamps,
                           .edge_checksum = reference->edge_checksum};
}

static void record_instruction(struct reference *reference, const struct subject *subject,
                               struct state *state)
{
    struct moment moment = moment_at(reference, state);
    uint8_t code[MAX_INSN_SIZE];
    struct insn insn;
    REQUIRE(process_read(&subject->process, state->regs.pc, code, sizeof code), "no code");
    arch->isa->decode((struct bytes){code, sizeof code}, state->regs.pc, &insn);

    bool is_repeatable = insn.role == INSN_PLAIN;
    struct state trial = is_repeatable ? try_other_flags(subject, state) : *state;
    subject_step(subject, state);
    moment.kills_flags = is_repeatable && !reference_difference(reference, state, &trial, 0);
    moment.only_moves_on = insn.branch == BRANCH_JUMP ||
                           (insn.branch == BRANCH_RETURN && arch->link != NO_REGISTER) ||
                           cpu_is_padding((struct bytes){code, insn_end(&insn) - insn.pc});
    /* A step shows no stop in front of the call, where perch would have seen this. */
    if (insn.role == INSN_SYSCALL)
        state->regs.first_argument = moment.state.regs.gpr[arch->syscall_args[0]];
    add_step(reference, &insn, state->regs.pc);
    vec_push(&reference->moments, moment);
}

struct reference reference_record(const char *path)
{
    AUTO(subject_end) struct subject subject = subject_start(path);
    struct reference reference = {.path = path, .memory = subject.memory};
    struct state state;
    subject_get(&subject, &state);
    while (state.regs.pc) {
        REQUIRE(reference.moments.count < MOST_MOMENTS, "the subject does not end");
        record_instruction(&reference, &subject, &state);
    }
    vec_push(&reference.moments, moment_at(&reference, &state));
    return reference;
}

void reference_free(struct reference *reference)
{
    vec_free(&reference->moments);
    vec_free(&reference->steps);
}
