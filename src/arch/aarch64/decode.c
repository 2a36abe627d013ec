/* Native words to struct insn. */
#include "arch/aarch64/decode.h"

static addr_t relative_target(uint32_t word, addr_t pc)
{
    struct distance_field field = distance_field_of(word);
    return pc + INSN_SIZE * sign_extend(bits_at(word, field.low, field.count), field.count);
}

static void find_operand(uint32_t word, struct insn *out)
{
    if (IS(word, LITERAL_LOAD)) {
        out->target = relative_target(word, out->pc);
    } else if (IS(word, ADDRESS)) {
        uint64_t distance = sign_extend(bits_at(word, 5, 19) << 2 | bits_at(word, 29, 2), 21);
        out->is_page = word >> 31;
        out->target =
            out->is_page ? align_down(out->pc, KIB(4)) + distance * KIB(4) : out->pc + distance;
    }
}

static enum branch_kind branch_of(uint32_t word)
{
    static const enum branch_kind indirect[] = {BRANCH_INDIRECT_JUMP, BRANCH_INDIRECT_CALL,
                                                BRANCH_RETURN, BRANCH_NONE};
    if (IS(word, BRANCH_OR_CALL))
        return word >> 31 ? BRANCH_CALL : BRANCH_JUMP;
    if (IS(word, BRANCH_ON_FLAGS) || IS(word, BRANCH_ON_ZERO) || IS(word, BRANCH_ON_BIT))
        return BRANCH_CONDITIONAL;
    return IS(word, 0xfe000000, 0xd6000000) ? indirect[bits_at(word, 21, 2)] : BRANCH_NONE;
}

static enum monitor_use monitor_use_of(uint32_t word)
{
    if (IS(word, 0x3fa00000, 0x08000000) || IS(word, 0xbfa00000, 0x88200000))
        return bits_at(word, 22, 1) ? MONITOR_OPENS : MONITOR_STORES;
    return IS(word, 0xfffff0ff, 0xd503305f) ? MONITOR_CLEARS : MONITOR_UNUSED;
}

void a64_decode(struct bytes code, addr_t pc, struct insn *out)
{
    *out = (struct insn){.pc = pc, .bytes = code.data, .role = INSN_NATIVE};
    regset_t uses;
    if (code.size < INSN_SIZE || pc % INSN_SIZE || !a64_find_registers(word_at(code.data), &uses))
        return;

    uint32_t word = word_at(code.data);
    bool is_undefined = IS(word, 0xffff0000, 0);
    out->size = INSN_SIZE;
    out->role = word == SVC ? INSN_SYSCALL : is_undefined ? INSN_TRAP : INSN_PLAIN;
    if (word == NOTICE)
        out->role = INSN_NOTICE;
    out->branch = (uint8_t)branch_of(word);
    out->monitor = (uint8_t)monitor_use_of(word);
    out->uses = out->writes = uses;
    if (out->branch != BRANCH_NONE)
        out->writes =
            out->branch == BRANCH_CALL || out->branch == BRANCH_INDIRECT_CALL ? reg_bit(LINK) : 0;
    /* Such a return may not go where its call came from, with nothing written. */
    if (out->branch == BRANCH_RETURN && word != 0xd65f03c0)
        out->writes = reg_bit(LINK);
    if (branch_is_direct(out->branch))
        out->target = relative_target(word, pc);
    else
        find_operand(word, out);
}
