#pragma once

#include "arch/isa.h"
#include "arch/x86_64/registers.h"

/* The meaning of insn->detail: */
enum {
    DETAIL_MODRM,     /* the offset of that byte */
    DETAIL_RELATIVE,  /* the offset of a RIP-relative displacement, or 0 */
    DETAIL_EXTENSION, /* the REX.X and REX.B bits, and the two below */
    DETAIL_CONDITION, /* of a conditional branch, or CONDITION_ON_RCX */

    EXTENSION_B = 0x01,
    EXTENSION_X = 0x02,
    EXTENSION_FS = 0x10,
    EXTENSION_ADDRESS_32 = 0x20,
    CONDITION_ON_RCX = 0xff, /* loop and jrcxz, which only have short forms */
};

void x64_decode(struct bytes code, addr_t pc, struct insn *out);
regset_t x64_all_registers_used(const struct insn *insn);

/* view.c and syntax.c */
void x64_flow(const struct insn *insn, const struct insn_view *view, struct flow_list *out);
void x64_view(const struct insn *insn, struct insn_view *out);
bool x64_parse_operand(const char *text, struct written_operand *out);
