/* Native bytes to struct insn. Most instructions need no operands decoded: only r8 to r15 are ever
 * borrowed for long, and an instruction names those through its prefix. */
#include "arch/x86_64/decode.h"

#include <Zydis/Zydis.h>
#include <string.h>

struct decoded {
    ZydisDecoderContext context;
    ZydisDecodedInstruction insn;
};

static ZydisDecoder decoder;

__attribute__((constructor)) static void start_decoder(void)
{
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

static bool decode(struct bytes code, struct decoded *out)
{
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeInstruction(&decoder, &out->context, code.data, code.size, &out->insn));
}

static regset_t general_register(ZydisRegister reg)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    bool general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return general ? reg_bit(whole - ZYDIS_REGISTER_RAX) : 0;
}

static bool only_moves(const ZydisDecodedInstruction *insn)
{
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_LEA:
        return true;
    default:
        return false;
    }
}

static void find_registers(const struct decoded *decoded, struct insn *out)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint8_t count = decoded->insn.operand_count;
    if (count && !ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &decoded->context,
                                                          &decoded->insn, operands, count))) {
        out->role = INSN_NATIVE;
        return;
    }
    regset_t first = count && only_moves(&decoded->insn) && operands->size >= 32 &&
                             operands->type == ZYDIS_OPERAND_TYPE_REGISTER
                         ? general_register(operands->reg.value)
                         : 0;
    for (const ZydisDecodedOperand *operand = operands + (first != 0); operand < operands + count;
         operand++) {
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            out->uses |= general_register(operand->mem.base) | general_register(operand->mem.index);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            regset_t reg = general_register(operand->reg.value);
            out->uses |= reg;
            if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                out->writes |= reg;
        }
    }
    out->overwrites = first & ~out->uses;
    out->uses |= first;
    out->writes |= first;
}

regset_t x64_all_registers_used(const struct insn *insn)
{
    struct decoded decoded;
    struct insn copy = *insn;
    if (decode((struct bytes){insn->bytes, insn->size}, &decoded))
        find_registers(&decoded, &copy);
    return copy.uses;
}

static bool may_name_high_registers(const ZydisDecodedInstruction *insn)
{
    if (insn->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
        insn->encoding != ZYDIS_INSTRUCTION_ENCODING_3DNOW)
        return true;
    return insn->raw.rex.R || insn->raw.rex.X || insn->raw.rex.B;
}

static bool may_name_frame_pointer(const ZydisDecodedInstruction *insn)
{
    const uint8_t rbp = 5;
    if (insn->attributes & ZYDIS_ATTRIB_HAS_MODRM)
        return insn->raw.modrm.reg == rbp ||
               (insn->raw.modrm.mod == 3 && insn->raw.modrm.rm == rbp);
    return insn->opcode % 8 == rbp && insn->meta.branch_type == ZYDIS_BRANCH_TYPE_NONE;
}

/* The vector prefixes store these bits inverted. */
static uint8_t extension_of(const ZydisDecodedInstruction *insn)
{
    unsigned bits;
    switch (insn->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        return !insn->raw.xop.B;
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        return !insn->raw.vex.B;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        return !insn->raw.evex.B;
    default:
        bits = (insn->raw.rex.B ? EXTENSION_B : 0) | (insn->raw.rex.X ? EXTENSION_X : 0);
    }
    if (insn->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS)
        bits |= EXTENSION_FS;
    if (insn->address_width == 32)
        bits |= EXTENSION_ADDRESS_32;
    return (uint8_t)bits;
}

static bool has_prefix(const ZydisDecodedInstruction *insn, uint8_t prefix)
{
    for (size_t i = 0; i < insn->raw.prefix_count; i++)
        if (insn->raw.prefixes[i].value == prefix)
            return true;
    return false;
}

static bool has_memory_operand(const ZydisDecodedInstruction *insn)
{
    return (insn->attributes & ZYDIS_ATTRIB_HAS_MODRM) && insn->raw.modrm.mod != 3;
}

static bool is_rip_relative(const ZydisDecodedInstruction *insn)
{
    return has_memory_operand(insn) && insn->raw.modrm.mod == 0 && insn->raw.modrm.rm == 5;
}

static bool touches_gs(const ZydisDecodedInstruction *insn)
{
    enum {
        PREFIX_GS = 0x65,
        SEGMENT_GS = 5,
        MOVE_TO_SEGMENT = 0x8e,
        POP_GS = 0xa9
    };
    bool one_byte = insn->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_RDGSBASE:
    case ZYDIS_MNEMONIC_WRGSBASE:
    case ZYDIS_MNEMONIC_LGS:
        return true;
    case ZYDIS_MNEMONIC_POP:
        if (!one_byte && insn->opcode == POP_GS)
            return true;
        break;
    case ZYDIS_MNEMONIC_MOV:
        if (one_byte && insn->opcode == MOVE_TO_SEGMENT && insn->raw.modrm.reg == SEGMENT_GS)
            return true;
        break;
    default:
        break;
    }
    return has_prefix(insn, PREFIX_GS);
}

static enum insn_role role_of(const ZydisDecodedInstruction *insn)
{
    if (touches_gs(insn) || (is_rip_relative(insn) && insn->address_width == 32))
        return INSN_NATIVE;
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_SYSCALL:
        return insn->length == X64_SYSCALL_SIZE ? INSN_SYSCALL : INSN_NATIVE;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return INSN_TRAP;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_ENCLU:
        return INSN_NATIVE;
    case ZYDIS_MNEMONIC_XBEGIN:
        return insn->raw.prefix_count ? INSN_NATIVE : INSN_PLAIN;
    default:
        break;
    }
    /* Intel and AMD disagree on what a 16-bit branch does. */
    bool narrow = has_prefix(insn, 0x66) && !insn->raw.rex.W;
    bool near = insn->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR && !narrow;
    return insn->meta.branch_type == ZYDIS_BRANCH_TYPE_NONE || near ? INSN_PLAIN : INSN_NATIVE;
}

static enum branch_kind branch_of(const ZydisDecodedInstruction *insn)
{
    bool direct = insn->raw.imm[0].is_relative;
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return direct ? BRANCH_JUMP : BRANCH_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return direct ? BRANCH_CALL : BRANCH_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return BRANCH_RETURN;
    default:
        return direct ? BRANCH_CONDITIONAL : BRANCH_NONE;
    }
}

static bool kills_flags(const ZydisDecodedInstruction *insn)
{
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_NEG:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_XOR:
        return !has_memory_operand(insn);
    default:
        return false;
    }
}

static bool is_on_stack(const ZydisDecodedInstruction *insn)
{
    const uint8_t none_or_rsp = 4;
    return insn->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
           insn->attributes & ZYDIS_ATTRIB_HAS_SIB && insn->raw.sib.base == none_or_rsp &&
           insn->raw.sib.index == none_or_rsp && !insn->raw.rex.B && !insn->raw.rex.X;
}

/* The common cases, which then need no operands decoded. */
static bool spares_heap(const ZydisDecodedInstruction *insn)
{
    const uint8_t to_register = 2;
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_TEST:
        return true;
    case ZYDIS_MNEMONIC_MOV:
        if (!has_memory_operand(insn))
            return !insn->raw.disp.size;
        return (insn->opcode < 0xc0 && insn->opcode & to_register) || is_on_stack(insn);
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_SAR:
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_XOR:
        return !has_memory_operand(insn);
    default:
        return false;
    }
}

void x64_decode(struct bytes code, addr_t pc, struct insn *out)
{
    *out = (struct insn){.pc = pc, .bytes = code.data, .role = INSN_NATIVE};
    struct decoded decoded;
    const ZydisDecodedInstruction *insn = &decoded.insn;
    if (!decode(code, &decoded))
        return;

    out->role = (uint8_t)role_of(insn);
    if (out->role == INSN_PLAIN && (may_name_high_registers(insn) || may_name_frame_pointer(insn)))
        find_registers(&decoded, out);
    if (out->role == INSN_NATIVE)
        return;

    out->size = insn->length;
    if (out->size == X64_NOTICE_SIZE && !memcmp(code.data, "\x0f\x1f\x84\x37prch", out->size))
        out->role = INSN_NOTICE;
    out->branch = (uint8_t)branch_of(insn);
    out->pops_more = out->branch == BRANCH_RETURN && insn->raw.imm[0].size;
    out->kills_flags = kills_flags(insn);
    out->spares_heap = spares_heap(insn);
    out->begins_transaction = insn->mnemonic == ZYDIS_MNEMONIC_XBEGIN;
    out->detail[DETAIL_MODRM] = insn->raw.modrm.offset;
    out->detail[DETAIL_EXTENSION] = extension_of(insn);
    if (insn->raw.imm[0].is_relative) {
        out->target = insn_end(out) + insn->raw.imm[0].value.u;
        out->detail[DETAIL_CONDITION] =
            insn->opcode >= 0xe0 ? CONDITION_ON_RCX : insn->opcode & 0xf;
    } else if (is_rip_relative(insn)) {
        out->target = insn_end(out) + (uint64_t)insn->raw.disp.value;
        out->detail[DETAIL_RELATIVE] = insn->raw.disp.offset;
    }
}
