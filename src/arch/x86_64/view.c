/* struct insn_view, from Zydis's operands. */
#include "arch/x86_64/operands.h"

uint8_t x64_number_of(ZydisRegister reg)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    bool is_general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return is_general ? (uint8_t)(whole - ZYDIS_REGISTER_RAX) : NO_REGISTER;
}

static bool is_thread_segment(ZydisRegister reg)
{
    return reg == ZYDIS_REGISTER_FS || reg == ZYDIS_REGISTER_GS;
}

static bool is_vector_register(ZydisRegister reg)
{
    switch (ZydisRegisterGetClass(reg)) {
    case ZYDIS_REGCLASS_X87:
    case ZYDIS_REGCLASS_MMX:
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
    case ZYDIS_REGCLASS_ZMM:
    case ZYDIS_REGCLASS_TMM:
    case ZYDIS_REGCLASS_MASK:
        return true;
    default:
        return false;
    }
}

/* Many of these name no vector register: vzeroupper, fxrstor, a conversion from memory. */
static bool is_of_vector_unit(const decoded_insn *insn)
{
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_CRC32:
    case ZYDIS_MNEMONIC_LFENCE:
    case ZYDIS_MNEMONIC_MFENCE:
    case ZYDIS_MNEMONIC_MOVNTI:
    case ZYDIS_MNEMONIC_POPCNT:
    case ZYDIS_MNEMONIC_SFENCE:
    case ZYDIS_MNEMONIC_XGETBV:
        return false;
    default:
        break;
    }
    switch (insn->meta.isa_ext) {
    case ZYDIS_ISA_EXT_SSE:
        return insn->meta.category != ZYDIS_CATEGORY_PREFETCH;
    case ZYDIS_ISA_EXT_AMD3DNOW:
    case ZYDIS_ISA_EXT_AMX_TILE:
    case ZYDIS_ISA_EXT_AVX:
    case ZYDIS_ISA_EXT_AVX2:
    case ZYDIS_ISA_EXT_AVX512EVEX:
    case ZYDIS_ISA_EXT_AVX512VEX:
    case ZYDIS_ISA_EXT_MMX:
    case ZYDIS_ISA_EXT_SSE2:
    case ZYDIS_ISA_EXT_SSE3:
    case ZYDIS_ISA_EXT_SSE4:
    case ZYDIS_ISA_EXT_X87:
    case ZYDIS_ISA_EXT_XSAVE:
    case ZYDIS_ISA_EXT_XSAVEC:
    case ZYDIS_ISA_EXT_XSAVEOPT:
    case ZYDIS_ISA_EXT_XSAVES:
        return true;
    default:
        return false;
    }
}

static bool ignores_operands(const decoded_insn *insn)
{
    return insn->mnemonic == ZYDIS_MNEMONIC_NOP || insn->mnemonic == ZYDIS_MNEMONIC_UD0 ||
           insn->mnemonic == ZYDIS_MNEMONIC_UD1 || insn->meta.category == ZYDIS_CATEGORY_MPX;
}

static bool only_names_address(const decoded_insn *insn, const decoded_operand *operand)
{
    switch (insn->meta.category) {
    case ZYDIS_CATEGORY_CLDEMOTE:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
        return true;
    default:
        return insn->mnemonic == ZYDIS_MNEMONIC_CLFLUSH ||
               operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN;
    }
}

bool x64_is_access(const decoded_insn *insn, const decoded_operand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !ignores_operands(insn) &&
           !only_names_address(insn, operand);
}

/* Whether more goes into the addresses than the memory operand shows. */
static bool reaches_elsewhere(const decoded_insn *insn, const decoded_operand *operands)
{
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        return operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    case ZYDIS_MNEMONIC_ENTER:
        return operands[1].imm.value.u != 0;
    case ZYDIS_MNEMONIC_TILELOADD:
    case ZYDIS_MNEMONIC_TILELOADDT1:
    case ZYDIS_MNEMONIC_TILESTORED:
    case ZYDIS_MNEMONIC_XLAT:
        return true;
    default:
        return insn->meta.category == ZYDIS_CATEGORY_CET; /* the shadow stack */
    }
}

struct memory_operand x64_memory_of(const decoded_insn *insn, const decoded_operand *operand,
                                    addr_t end)
{
    const ZydisDecodedOperandMem *mem = &operand->mem;
    struct memory_operand out = {
        .displacement = (uint64_t)mem->disp.value,
        .size = operand->size / 8U,
        .base = x64_number_of(mem->base),
        .index = x64_number_of(mem->index),
        .shift = mem->scale ? (uint8_t)__builtin_ctz(mem->scale) : 0,
        .is_unknown = mem->type != ZYDIS_MEMOP_TYPE_MEM,
        .reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
        .writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
    };
    /* Prefixes mean nothing to the stack. Linkers do put one in front of a call. */
    bool is_implied = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    if (is_implied && (out.base == RSP || out.base == RBP)) {
        out.displacement = out.writes ? -(uint64_t)out.size : 0;
        return out;
    }
    out.is_narrow = insn->address_width == 32;
    out.is_thread_relative = mem->segment == ZYDIS_REGISTER_FS;
    if (mem->base == ZYDIS_REGISTER_RIP)
        out.displacement += end;
    if (insn->mnemonic == ZYDIS_MNEMONIC_POP && out.base == RSP)
        out.displacement += out.size; /* it is worked out after the pop */
    return out;
}

static void add_register(const decoded_operand *operand, struct insn_view *out)
{
    regset_t reg = reg_bit(x64_number_of(operand->reg.value));
    if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE))
        out->reads |= reg;
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        out->writes |= reg;
    out->uses_vectors |= is_vector_register(operand->reg.value);
    out->uses_thread_pointer |= is_thread_segment(operand->reg.value);
}

static void add_memory(const decoded_insn *insn, const decoded_operand *operand, addr_t end,
                       struct insn_view *out)
{
    struct memory_operand memory = x64_memory_of(insn, operand, end);
    out->reads |= reg_bit(memory.base) | reg_bit(memory.index);
    if (insn->meta.category == ZYDIS_CATEGORY_STRINGOP)
        out->writes |= reg_bit(memory.base);
    out->uses_thread_pointer |= is_thread_segment(operand->mem.segment);
    if (x64_is_access(insn, operand) && out->operand_count < COUNT_OF(out->operands))
        out->operands[out->operand_count++] = memory;
}

/* What Zydis leaves out. */
static void add_implied_registers(const decoded_insn *insn, struct insn_view *out)
{
    static const uint8_t arguments[] = X64_SYSCALL_ARGUMENTS;
    if (insn->mnemonic == ZYDIS_MNEMONIC_XLAT)
        out->reads |= reg_bit(RAX);
    if (insn->mnemonic != ZYDIS_MNEMONIC_SYSCALL)
        return;
    out->reads |= reg_bit(RAX);
    out->writes |= reg_bit(RAX);
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        out->reads |= reg_bit(arguments[i]);
}

static void add_flags(const decoded_insn *insn, struct insn_view *out)
{
    ZydisInstructionCategory category = insn->meta.category;
    bool may_do_nothing = category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE ||
                          category == ZYDIS_CATEGORY_STRINGOP;
    out->leaves_flags_unread =
        !(insn->cpu_flags->tested & STATUS_FLAGS) && insn->mnemonic != ZYDIS_MNEMONIC_SYSCALL;
    out->overwrites_flags = !may_do_nothing && flags_written_by(insn) == STATUS_FLAGS;
}

static bool steps_stack(const decoded_insn *insn, const decoded_operand *operands)
{
    bool adds = insn->mnemonic == ZYDIS_MNEMONIC_ADD || insn->mnemonic == ZYDIS_MNEMONIC_SUB;
    bool names_sp = insn->operand_count && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                    x64_number_of(operands[0].reg.value) == RSP;
    return insn->mnemonic == ZYDIS_MNEMONIC_PUSH ||
           (insn->mnemonic == ZYDIS_MNEMONIC_POP && !names_sp) ||
           (adds && insn->operand_width == 64 && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE);
}

bool x64_decode_fully(const struct insn *insn, decoded_insn *decoded,
                      decoded_operand operands[ZYDIS_MAX_OPERAND_COUNT])
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return insn->role != INSN_NATIVE && ZYAN_SUCCESS(ZydisDecoderDecodeFull(
                                            &decoder, insn->bytes, insn->size, decoded, operands));
}

void x64_view(const struct insn *insn, struct insn_view *out)
{
    decoded_insn decoded;
    decoded_operand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!x64_decode_fully(insn, &decoded, operands)) {
        *out = view_of_unknown(X64_REGISTERS);
        return;
    }

    *out = (struct insn_view){.target_register = NO_REGISTER};
    add_flags(&decoded, out);
    if (ignores_operands(&decoded))
        return;
    out->steps_stack = steps_stack(&decoded, operands);
    out->uses_vectors = is_of_vector_unit(&decoded);
    out->uses_thread_pointer = decoded.meta.category == ZYDIS_CATEGORY_RDWRFSGS;
    for (size_t i = 0; i < decoded.operand_count; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER)
            add_register(&operands[i], out);
        else if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            add_memory(&decoded, &operands[i], insn_end(insn), out);
    }
    add_implied_registers(&decoded, out);
    for (size_t i = 0; i < out->operand_count; i++)
        out->operands[i].is_unknown |= reaches_elsewhere(&decoded, operands);

    bool is_indirect = insn->branch == BRANCH_INDIRECT_JUMP || insn->branch == BRANCH_INDIRECT_CALL;
    if (is_indirect && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER)
        out->target_register = x64_number_of(operands[0].reg.value);
}
