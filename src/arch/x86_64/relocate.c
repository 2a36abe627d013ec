/* Native instructions, and their operands, at a new address. */
#include "arch/x86_64/x86_64.h"

enum {
    MODRM_REG = 0x38,
    MODRM_BASE_AND_32_BITS = 0x80
};

static void set_displacement(uint8_t *bytes, uint64_t value)
{
    uint32_t displacement = (uint32_t)value;
    memcpy(bytes, &displacement, sizeof displacement);
}

/* A register that the instruction does not use, and can name as a base with its prefix as it is.
 * No instruction with a RIP-relative operand uses all four. */
static enum reg spare_base(const struct insn *insn)
{
    static const enum reg choices[] = {RSI, RDI, RBP, RBX};
    unsigned high = insn->detail[DETAIL_EXTENSION] & EXTENSION_B ? R8 : 0;
    regset_t used = x64_all_registers_used(insn);
    size_t i = 0;
    while (i + 1 < COUNT_OF(choices) && used & reg_bit(choices[i] + high))
        i++;
    return (enum reg)(choices[i] + high);
}

void cpu_copy(struct emitter *e, const struct insn *insn)
{
    uint8_t bytes[MAX_INSN_SIZE];
    memcpy(bytes, insn->bytes, insn->size);
    /* What is only overwritten need not be loaded, and stays parked in case of a fault. */
    regset_t unread = insn->overwrites & e->state.parked & ~reg_bit(e->state.cursor);
    e->present |= unread;
    e->shadow_at_hand = unread & reg_bit(SCRATCH) ? 0 : e->shadow_at_hand;
    emit_prepare_for(e, insn);
    e->state.parked |= unread;

    uint8_t relative = insn->detail[DETAIL_RELATIVE];
    if (relative && x64_reaches(e, insn->target)) {
        set_displacement(bytes + relative, insn->target - (emit_address(e) + insn->size));
    } else if (relative) {
        enum reg base = spare_base(insn);
        uint8_t *modrm = &bytes[insn->detail[DETAIL_MODRM]];
        emit_borrow(e, base);
        cpu_constant(e, base, insn->target);
        *modrm = (uint8_t)(MODRM_BASE_AND_32_BITS | (*modrm & MODRM_REG) | (base & 7));
        set_displacement(bytes + relative, 0);
    }
    e->state.pc_place = PLACE_LINEAR;
    emit_instruction(e, bytes, insn->size);
    e->state.parked &= ~unread;
}

/* Padding aligns nothing here, and the cache's pages need no landing pads. */
static bool does_nothing(const uint8_t *bytes, size_t size)
{
    if (size == 4 && !memcmp(bytes, "\xf3\x0f\x1e\xfa", size))
        return true;
    for (; size > 1 && (*bytes == 0x66 || *bytes == 0x2e); size--)
        bytes++;
    return (size == 1 && *bytes == 0x90) || (size > 2 && bytes[0] == 0x0f && bytes[1] == 0x1f);
}

size_t cpu_improve(const struct insn *insn, uint8_t out[MAX_INSN_SIZE])
{
    const uint8_t *bytes = insn->bytes;
    if (does_nothing(bytes, insn->size))
        return 0;
    /* A constant that is not negative needs only the low half of its register. */
    bool loads_constant = insn->size == 7 && (bytes[0] & 0xfe) == 0x48 && bytes[1] == 0xc7 &&
                          (bytes[2] & 0xf8) == 0xc0 && bytes[6] < 0x80;
    if (!loads_constant)
        return insn->size;
    size_t size = 0;
    if (bytes[0] & 1)
        out[size++] = 0x41;
    out[size++] = 0xb8 | (bytes[2] & 7);
    memcpy(out + size, bytes + 3, sizeof(uint32_t));
    return size + sizeof(uint32_t);
}

void cpu_load_target(struct emitter *e, const struct insn *insn)
{
    enum {
        PREFIX_FS = 0x64,
        PREFIX_ADDRESS_32 = 0x67,
        REX_W = 0x48,
        REX_R = 0x04,
        LOAD = 0x8b
    };
    const enum reg to = SCRATCH;
    emit_give_back(e, x64_all_registers_used(insn));
    emit_borrow(e, to);
    if (insn->branch == BRANCH_RETURN) {
        x64_load(e, to, at(RSP, 0));
        return;
    }

    const uint8_t *operand = insn->bytes + insn->detail[DETAIL_MODRM];
    size_t operand_size = (size_t)insn->size - insn->detail[DETAIL_MODRM];
    unsigned extension = insn->detail[DETAIL_EXTENSION];
    bool relative = insn->detail[DETAIL_RELATIVE];
    uint8_t through_register[] = {to & 7};
    if (relative && !x64_reaches(e, insn->target)) {
        cpu_constant(e, to, insn->target);
        operand = through_register;
        operand_size = sizeof through_register;
        extension = (extension & EXTENSION_FS) | EXTENSION_B;
        relative = false;
    }

    uint8_t bytes[MAX_INSN_SIZE];
    size_t size = 0;
    if (extension & EXTENSION_FS)
        bytes[size++] = PREFIX_FS;
    if (extension & EXTENSION_ADDRESS_32)
        bytes[size++] = PREFIX_ADDRESS_32;
    bytes[size++] = REX_W | REX_R | (extension & (EXTENSION_X | EXTENSION_B));
    bytes[size++] = LOAD;
    memcpy(bytes + size, operand, operand_size);
    bytes[size] = (uint8_t)((bytes[size] & ~(unsigned)MODRM_REG) | (to & 7) << 3);
    size += operand_size;
    if (relative)
        set_displacement(bytes + size - 4, insn->target - (emit_address(e) + size));
    emit_instruction(e, bytes, size);
}
