/* An instruction set, as far as reading its code goes. Every build of perch knows all of them, so
 * that a trace from either CPU reads on the other. */
#pragma once

#include "arch/flow.h"

enum {
    MAX_INSN_SIZE = 15
};

/* symbol + offset + base + index * scale, or the memory there. */
struct written_operand {
    struct bytes symbol; /* a part of the text; may be empty */
    int64_t offset;
    uint8_t base; /* these two may be NO_REGISTER */
    uint8_t index;
    uint8_t scale;
    uint8_t low_bits; /* if not 0, only so many count of symbol + offset */
    bool is_in_memory;
};

struct isa {
    const char *name;
    uint16_t elf_machine;

    /* Decodes the instruction at the start of the bytes, which must outlive it. */
    void (*decode)(struct bytes code, addr_t pc, struct insn *out);

    /* The same as assembly, which the caller frees. */
    char *(*disassemble)(struct bytes code, addr_t pc);

    /* The rest of a decoded instruction. One that is INSN_NATIVE gets view_of_unknown. */
    void (*view)(const struct insn *insn, struct insn_view *out);

    /* Adds the steps of one that is neither that nor a system call. */
    void (*flow)(const struct insn *insn, const struct insn_view *view, struct flow_list *out);

    /* Reads an operand as a compiler writes it for the assembler. False if it is no such sum. */
    bool (*parse_operand)(const char *text, struct written_operand *out);

    /* The GOT slot that a PLT stub jumps through, or 0 if no stub starts at the address. */
    addr_t (*plt_slot)(struct bytes code, addr_t address);
    uint8_t alignment; /* of instructions */
    uint8_t longest_stub;
    uint32_t irelative; /* the relocation type */
};

extern const struct isa isa_x86_64;
extern const struct isa isa_aarch64;

/* NULL for a machine that perch does not know. */
const struct isa *isa_of(uint16_t elf_machine);
const struct isa *isa_named(const char *name);
