#include "arch/x86_64/decode.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <string.h>

/* Consumes an instruction that has the given opcode. */
static bool skip(struct bytes *code, const char *opcode, size_t operand_size)
{
    size_t size = strlen(opcode) + operand_size;
    if (code->size < size || memcmp(code->data, opcode, strlen(opcode)) != 0)
        return false;
    *code = (struct bytes){code->data + size, code->size - size};
    return true;
}

static addr_t plt_slot(struct bytes code, addr_t address)
{
    struct bytes rest = code;
    int32_t displacement;
    skip(&rest, "\xf3\x0f\x1e\xfa", 0);                /* endbr64 */
    skip(&rest, "\x41\xbb", sizeof(uint32_t));         /* mov $index, %r11d */
    skip(&rest, "\xf2", 0);                            /* bnd */
    if (!skip(&rest, "\xff\x25", sizeof displacement)) /* jmp *slot(%rip) */
        return 0;
    memcpy(&displacement, rest.data - sizeof displacement, sizeof displacement);
    return address + (code.size - rest.size) + (uint64_t)(int64_t)displacement;
}

static char *disassemble(struct bytes code, addr_t pc)
{
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char text[256];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    const ZydisFormatterProperty paddings[] = {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                               ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                               ZYDIS_FORMATTER_PROP_IMM_PADDING};
    for (size_t i = 0; i < COUNT_OF(paddings); i++)
        ZydisFormatterSetProperty(&formatter, paddings[i], ZYDIS_PADDING_DISABLED);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &insn, operands)) ||
        ZYAN_FAILED(ZydisFormatterFormatInstruction(
            &formatter, &insn, operands, insn.operand_count_visible, text, sizeof text, pc, NULL)))
        return text_copy("(unknown)");
    return text_copy(text);
}

const struct isa isa_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .decode = x64_decode,
    .view = x64_view,
    .flow = x64_flow,
    .disassemble = disassemble,
    .parse_operand = x64_parse_operand,
    .plt_slot = plt_slot,
    .alignment = 1,
    .longest_stub = 16,
    .irelative = R_X86_64_IRELATIVE,
};
