#include "arch/aarch64/decode.h"

#include <elf.h>

/* A stub starts: [bti c]; adrp x16, page; ldr x17, [x16, offset]. */
static addr_t plt_slot(struct bytes code, addr_t address)
{
    const uint32_t bti_c = 0xd503245f;
    size_t start = code.size >= INSN_SIZE && word_at(code.data) == bti_c ? INSN_SIZE : 0;
    struct insn page;
    if (code.size < start + (size_t)2 * INSN_SIZE)
        return 0;
    a64_decode((struct bytes){code.data + start, INSN_SIZE}, address + start, &page);
    uint32_t load = word_at(code.data + start + INSN_SIZE);
    if (!page.is_page || page.uses != reg_bit(X16) || !IS(load, 0xffc003ff, 0xf9400211))
        return 0;
    return page.target + sizeof(addr_t) * bits_at(load, 10, 12);
}

const struct isa isa_aarch64 = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .decode = a64_decode,
    .plt_slot = plt_slot,
    .longest_stub = 24,
    .irelative = R_AARCH64_IRELATIVE,
};
