#include "arch/x86_64/decode.h"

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

const struct isa isa_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .decode = x64_decode,
    .plt_slot = plt_slot,
    .longest_stub = 16,
    .irelative = R_X86_64_IRELATIVE,
};
