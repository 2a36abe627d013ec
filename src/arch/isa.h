/* An instruction set, as far as reading its code goes. Every build of perch knows all of them, so
 * that a trace from either CPU reads on the other. */
#pragma once

#include "arch/ir.h"

enum {
    MAX_INSN_SIZE = 15
};

struct isa {
    const char *name;
    uint16_t elf_machine;

    /* Decodes the instruction at the start of the bytes, which must outlive it. */
    void (*decode)(struct bytes code, addr_t pc, struct insn *out);

    /* The same as assembly, which the caller frees. */
    char *(*disassemble)(struct bytes code, addr_t pc);

    /* The GOT slot that a PLT stub jumps through, or 0 if no stub starts at the address. */
    addr_t (*plt_slot)(struct bytes code, addr_t address);
    uint8_t longest_stub;
    uint32_t irelative; /* the relocation type */
};

extern const struct isa isa_x86_64;
extern const struct isa isa_aarch64;

/* NULL for a machine that perch does not know. */
const struct isa *isa_of(uint16_t elf_machine);
const struct isa *isa_named(const char *name);
