/* What view.c and the two files of flows share: an instruction as Zydis has it. */
#pragma once

#include "arch/x86_64/decode.h"

#include <Zydis/Zydis.h>

typedef ZydisDecodedInstruction decoded_insn;
typedef ZydisDecodedOperand decoded_operand;

#define STATUS_FLAGS                                                             \
    (ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF | \
     ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF)

static inline ZydisAccessedFlagsMask flags_written_by(const decoded_insn *insn)
{
    const ZydisAccessedFlags *flags = insn->cpu_flags;
    return (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & STATUS_FLAGS;
}

/* False if it does not decode, or can only run natively. */
bool x64_decode_fully(const struct insn *insn, decoded_insn *decoded,
                      decoded_operand operands[ZYDIS_MAX_OPERAND_COUNT]);

/* NO_REGISTER unless it is a general one, or part of one. */
uint8_t x64_number_of(ZydisRegister reg);

/* Whether the view has the operand. */
bool x64_is_access(const decoded_insn *insn, const decoded_operand *operand);

/* `end` is the instruction's. */
struct memory_operand x64_memory_of(const decoded_insn *insn, const decoded_operand *operand,
                                    addr_t end);

/* An instruction's operands as terms, without the mask of AVX-512. The visible ones come first. */
struct x64_terms {
    const decoded_insn *insn;
    struct flow_list *list;
    struct x64_term {
        struct term from;
        struct term to; /* with all that writing it overwrites */
        const decoded_operand *operand;
    } at[ZYDIS_MAX_OPERAND_COUNT];
    size_t count;
    size_t visible;
};

/* For one with no rule of its own: all that it writes comes from all that it reads, by that deed.
 */
void x64_flow_vaguely(const struct x64_terms *terms, enum perch_deed deed);

/* flow_vector.c */
void x64_flow_of_vectors(const struct x64_terms *terms);
