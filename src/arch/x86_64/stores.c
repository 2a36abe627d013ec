/* What an instruction writes, and the look at its mark. */
#include "arch/x86_64/operands.h"
#include "arch/x86_64/x86_64.h"

enum {
    CACHE_LINE = 64,
    LARGEST_SAVED_STATE = 12 << 10,
};

bool cpu_can_screen(void)
{
    return __builtin_cpu_supports("bmi2");
}

static bool is_bit_string(const decoded_insn *insn, const decoded_operand *operands)
{
    return (insn->mnemonic == ZYDIS_MNEMONIC_BTC || insn->mnemonic == ZYDIS_MNEMONIC_BTR ||
            insn->mnemonic == ZYDIS_MNEMONIC_BTS) &&
           operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
}

/* Where the operand does not tell all. */
static void extend(const decoded_insn *insn, const decoded_operand *operands, struct store *store)
{
    const ZydisInstructionAttributes repeats =
        ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
    ZydisInstructionCategory category = insn->meta.category;
    if (insn->attributes & repeats) {
        store->extent = EXTENT_REPEATED;
        store->count = RCX;
    } else if (is_bit_string(insn, operands)) {
        store->extent = EXTENT_BIT;
        store->count = x64_number_of(operands[1].reg.value);
    } else if (category == ZYDIS_CATEGORY_XSAVE || category == ZYDIS_CATEGORY_XSAVEOPT) {
        store->size = LARGEST_SAVED_STATE;
    } else if (insn->mnemonic == ZYDIS_MNEMONIC_TILESTORED) {
        store->extent = EXTENT_UNKNOWN;
    }
}

bool cpu_find_store(const struct insn *insn, struct store *out)
{
    decoded_insn decoded;
    decoded_operand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (insn->spares_heap || !x64_decode_fully(insn, &decoded, operands))
        return false;
    if (decoded.mnemonic == ZYDIS_MNEMONIC_CLZERO) {
        *out = (struct store){-(uint64_t)CACHE_LINE, 2 * CACHE_LINE, RAX, .index = NO_REGISTER};
        return true;
    }
    for (size_t i = 0; i < decoded.operand_count; i++) {
        if (!x64_is_access(&decoded, &operands[i]) ||
            !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        struct memory_operand memory = x64_memory_of(&decoded, &operands[i], insn_end(insn));
        *out = store_to(&memory);
        if (out->extent == EXTENT_FIXED)
            extend(&decoded, operands, out);
        return !memory.is_thread_relative;
    }
    return false;
}

/* The mark goes by the low 32 bits of the address, so the displacement may be cut. */
void cpu_jump_if_marked(struct emitter *e, const struct store *store, addr_t destination)
{
    regset_t used = reg_bit(store->base) | reg_bit(store->index);
    emit_give_back(e, used);
    if (used & reg_bit(SPARE))
        emit_borrow(e, RCX);
    else
        cpu_borrow_helper(e);

    enum reg address = RCX;
    if (!used)
        cpu_constant(e, RCX, (uint32_t)store->displacement);
    else if (store->index == NO_REGISTER && store_stays_near_base(store))
        address = store->base;
    else
        x64_lea32(e, RCX,
                  (struct mem){(int32_t)store->displacement, store->base, store->index,
                               store->shift, false});
    x64_rotate_right(e, RCX, address, MARK_SHIFT);
    x64_zero_extend16(e, RCX, RCX);
    x64_load_sized(e, RCX, in_slot_at(RCX, SLOT_MARKS), 1);
    x64_jump_if_rcx_zero(e, destination);
}
