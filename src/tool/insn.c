/* What tools see of blocks and instructions. */
#include "tool/listing.h"

size_t perch_block_length(const struct perch_block *block)
{
    return block->insns.count;
}

unsigned perch_block_copy(const struct perch_block *block)
{
    return block->copy;
}

struct perch_insn *perch_block_insn(struct perch_block *block, size_t index)
{
    return index < block->insns.count ? &block->insns.items[index] : NULL;
}

perch_addr perch_insn_address(const struct perch_insn *insn)
{
    return insn->insn->pc;
}

size_t perch_insn_size(const struct perch_insn *insn)
{
    return insn->insn->size;
}

const uint8_t *perch_insn_bytes(const struct perch_insn *insn)
{
    return insn->insn->bytes;
}

struct perch_process *perch_insn_process(const struct perch_insn *insn)
{
    return insn->process;
}

const struct insn_view *insn_view_of(struct perch_insn *insn)
{
    if (!insn->has_view)
        arch->isa->view(insn->insn, &insn->view);
    insn->has_view = true;
    return &insn->view;
}

unsigned perch_insn_is(struct perch_insn *insn, unsigned classes)
{
    static const unsigned by_branch[BRANCH_KINDS] = {
        [BRANCH_CONDITIONAL] = PERCH_CONDITIONAL,
        [BRANCH_JUMP] = PERCH_JUMP,
        [BRANCH_CALL] = PERCH_CALL,
        [BRANCH_INDIRECT_JUMP] = PERCH_JUMP | PERCH_INDIRECT,
        [BRANCH_INDIRECT_CALL] = PERCH_CALL | PERCH_INDIRECT,
        [BRANCH_RETURN] = PERCH_RETURN | PERCH_INDIRECT,
    };
    unsigned own = by_branch[insn->insn->branch];
    if (insn->insn->role == INSN_SYSCALL)
        own |= PERCH_SYSCALL;
    if (insn->insn->is_in_sequence)
        own |= PERCH_INSEPARABLE;
    if (!(classes & (PERCH_LOAD | PERCH_STORE | PERCH_VECTOR)))
        return own & classes;
    const struct insn_view *view = insn_view_of(insn);
    for (size_t i = 0; i < view->operand_count; i++)
        own |= (view->operands[i].reads ? PERCH_LOAD : 0U) |
               (view->operands[i].writes ? PERCH_STORE : 0U);
    return (own | (view->uses_vectors ? PERCH_VECTOR : 0U)) & classes;
}

unsigned perch_register_with(enum perch_role role)
{
    return register_named(role);
}

uint32_t perch_insn_reads(struct perch_insn *insn)
{
    return insn_view_of(insn)->reads;
}

uint32_t perch_insn_writes(struct perch_insn *insn)
{
    return insn_view_of(insn)->writes;
}

const char *perch_insn_text(struct perch_insn *insn)
{
    const struct insn *own = insn->insn;
    if (!insn->text)
        insn->text = arch->isa->disassemble((struct bytes){own->bytes, own->size}, own->pc);
    return insn->text;
}

static const struct perch_value *low_half(const struct perch_value *value, bool is_signed)
{
    return value_with(value_with(value, PERCH_SHIFT_LEFT, 32),
                      is_signed ? PERCH_SHIFT_SIGNED : PERCH_SHIFT_RIGHT, 32);
}

static const struct perch_value *plus(const struct perch_value *sum, const struct perch_value *term)
{
    return sum ? perch_compute(sum, PERCH_ADD, term) : term;
}

static const struct perch_value *address_of(const struct memory_operand *operand)
{
    const struct perch_value *sum = NULL;
    if (operand->is_unknown)
        return NULL;
    if (operand->index != NO_REGISTER)
        sum = perch_register(operand->index);
    if (sum && operand->index_form != INDEX_WHOLE)
        sum = low_half(sum, operand->index_form == INDEX_SIGNED_32);
    if (sum && operand->shift)
        sum = value_with(sum, PERCH_SHIFT_LEFT, operand->shift);
    if (operand->base != NO_REGISTER)
        sum = plus(sum, perch_register(operand->base));
    if (operand->displacement || !sum)
        sum = plus(sum, perch_constant(operand->displacement));
    if (operand->is_narrow)
        sum = low_half(sum, false);
    return operand->is_thread_relative ? plus(sum, value_leaf(VALUE_THREAD_POINTER, 0)) : sum;
}

static struct perch_access access_of(const struct memory_operand *operand)
{
    enum perch_anchor anchor = operand->base == arch->sp ? PERCH_FROM_STACK : PERCH_FROM_POINTER;
    if (operand->base == NO_REGISTER && operand->index == NO_REGISTER)
        anchor = PERCH_FROM_NOTHING;
    if (operand->is_thread_relative)
        anchor = PERCH_FROM_THREAD;
    bool is_fixed = anchor != PERCH_FROM_POINTER && operand->index == NO_REGISTER &&
                    (operand->base == NO_REGISTER || anchor == PERCH_FROM_STACK) &&
                    !operand->is_unknown && !operand->is_narrow;
    return (struct perch_access){NULL,
                                 operand->size,
                                 operand->reads,
                                 operand->writes,
                                 (uint8_t)anchor,
                                 is_fixed,
                                 (int64_t)operand->displacement,
                                 operand->is_ordered};
}

bool tool_find_access(const struct perch_process *process, addr_t pc, struct perch_access *out)
{
    AUTO(listing_free)
    struct listing listing = listing_of(process, (struct range){pc, pc + MAX_INSN_SIZE});
    struct insn_view view = {0};
    if (listing.insns.count)
        arch->isa->view(listing.insns.items, &view);
    *out = access_of(view.operands);
    return view.operand_count;
}

const struct perch_access *perch_insn_access(struct perch_insn *insn, size_t index)
{
    if (index >= insn_view_of(insn)->operand_count)
        return NULL;
    const struct memory_operand *operand = &insn->view.operands[index];
    insn->accesses[index] = access_of(operand);
    insn->accesses[index].address = address_of(operand);
    return &insn->accesses[index];
}

const struct perch_value *perch_insn_target(struct perch_insn *insn)
{
    enum branch_kind kind = insn->insn->branch;
    if (kind == BRANCH_NONE)
        return NULL;
    if (branch_is_direct(kind))
        return perch_constant(insn->insn->target);
    const struct insn_view *view = insn_view_of(insn);
    return view->target_register == NO_REGISTER
               ? perch_load(address_of(&view->operands[0]), sizeof(addr_t))
               : perch_register(view->target_register);
}
