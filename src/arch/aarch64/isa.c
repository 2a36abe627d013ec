#include "arch/aarch64/decode.h"

#include "base/library.h"

#include <capstone/capstone.h>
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

struct capstone {
    csh handle;
    __typeof__(&cs_disasm) disassemble; /* NULL if the library is not there */
    __typeof__(&cs_free) release;
};

static struct capstone load_capstone(void)
{
    AUTO(mem_drop) char *name = text_format("libcapstone.so.%d", CS_API_MAJOR);
    void *library = dlopen(name, RTLD_LAZY);
    csh handle;
    if (!library || LIBRARY_FUNCTION(library, cs_open)(CS_ARCH_ARM64, CS_MODE_ARM, &handle))
        return (struct capstone){0};
    return (struct capstone){handle, LIBRARY_FUNCTION(library, cs_disasm),
                             LIBRARY_FUNCTION(library, cs_free)};
}

static char *disassemble(struct bytes code, addr_t pc)
{
    static struct capstone capstone;
    static bool is_tried;
    if (!is_tried)
        capstone = load_capstone();
    is_tried = true;

    cs_insn *insn;
    if (code.size < INSN_SIZE)
        return text_copy("(unknown)");
    if (!capstone.disassemble ||
        !capstone.disassemble(capstone.handle, code.data, INSN_SIZE, pc, 1, &insn))
        return text_format(".inst 0x%08x", word_at(code.data));
    char *text = text_format("%s%s%s", insn->mnemonic, *insn->op_str ? " " : "", insn->op_str);
    capstone.release(insn, 1);
    return text;
}

const struct isa isa_aarch64 = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .decode = a64_decode,
    .view = a64_view,
    .flow = a64_flow,
    .disassemble = disassemble,
    .parse_operand = a64_parse_operand,
    .plt_slot = plt_slot,
    .alignment = INSN_SIZE,
    .longest_stub = 24,
    .irelative = R_AARCH64_IRELATIVE,
};
