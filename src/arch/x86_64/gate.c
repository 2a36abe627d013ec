/* Gates, and the jumps that lead to them. A native thread has its slot at the GS base. */
#include "arch/x86_64/x86_64.h"

#include <asm/hwcap2.h>
#include <sys/auxv.h>

bool x64_can_patch(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE && __builtin_cpu_supports("bmi2");
}

static void assume_frame(struct emitter *e, regset_t parked)
{
    e->state.is_on_stack = true;
    e->state.parked = parked;
}

static void pop_frame(struct emitter *e)
{
    assume_frame(e, reg_bit(RCX));
    x64_load(e, RCX, at(RSP, 0));
    x64_lea(e, RSP, at(RSP, X64_GATE_FRAME));
    e->state.is_on_stack = false;
    e->state.parked = 0;
}

/* A GS base is a slot if it has the upper bits that all slots share. */
static void check_slot(struct emitter *e, const struct runtime_geometry *geometry, addr_t bypass)
{
    addr_t last = geometry->data + (uint64_t)geometry->slot_count * geometry->slot_size;
    uint8_t low_bits = (uint8_t)MAX(64 - __builtin_clzll(geometry->data ^ last), 32);
    x64_read_gs_into_rcx(e);
    x64_rotate_rcx_right(e, low_bits);
    x64_lea32(e, RCX, at(RCX, -(int32_t)(geometry->data >> low_bits)));
    x64_jump_unless_zero(e, at(RCX, 0), bypass);
}

struct layout cpu_enter_gate(struct emitter *e, const struct runtime_geometry *geometry,
                             addr_t bypass)
{
    x64_lea(e, RSP, at(RSP, -X64_GATE_FRAME));
    assume_frame(e, 0);
    x64_store(e, at(RSP, 0), RCX);
    assume_frame(e, reg_bit(RCX));

    /* Times 4, the two bits that the kernel sets at the owner's death are gone. */
    cpu_constant(e, RCX, geometry->code + offsetof(struct runtime_config, owner));
    x64_load_sized(e, RCX, at(RCX, 0), sizeof(uint32_t));
    x64_lea32(e, RCX, (struct mem){.base = NO_REG, .index = RCX, .shift = 2});
    x64_jump_if_rcx_zero(e, bypass);
    check_slot(e, geometry, bypass);
    pop_frame(e);
    return (struct layout){.cursor = CURSOR_IN_SLOT, .base = NO_REGISTER};
}

void cpu_leave_gate(struct emitter *e)
{
    (void)e;
}

void cpu_bypass_gate(struct emitter *e)
{
    pop_frame(e);
}

static void go_on_at(struct emitter *e, addr_t pc)
{
    emit_at_pc(e, pc);
    cpu_goto(e, pc);
}

/* The return address is pushed from just after the jump. */
static void displace_call(struct emitter *e, const struct insn *insn)
{
    const uint8_t push[] = {0xff, 0x35, 5, 0, 0, 0};
    addr_t next = insn_end(insn);
    emit_instruction(e, push, sizeof push);
    emit_at_pc(e, insn->target);
    x64_branch(e, ALWAYS, (struct aim){AIM_FAR, insn->target});
    emit_instruction(e, (const uint8_t *)&next, sizeof next);
}

bool cpu_displace(struct emitter *e, const struct insn *insn)
{
    bool has_target = branch_is_direct(insn->branch) || insn->detail[DETAIL_RELATIVE];
    bool is_conditional = insn->branch == BRANCH_CONDITIONAL;
    if (insn->role != INSN_PLAIN || insn->branch == BRANCH_INDIRECT_CALL ||
        (has_target && !x64_reaches(e, insn->target)) || insn->begins_transaction ||
        (is_conditional && insn->detail[DETAIL_CONDITION] == CONDITION_ON_RCX))
        return false;
    if (insn->branch == BRANCH_CALL) {
        displace_call(e, insn);
    } else if (insn->branch == BRANCH_JUMP) {
        cpu_goto(e, insn->target);
    } else if (is_conditional) {
        x64_branch(e, insn->detail[DETAIL_CONDITION], aim_at(insn->target));
        go_on_at(e, insn_end(insn));
    } else {
        cpu_copy(e, insn);
        go_on_at(e, insn_end(insn));
    }
    return true;
}

static bool is_long_nop(const struct insn *insn)
{
    size_t at = 0;
    while (at < insn->size && (insn->bytes[at] == 0x66 || insn->bytes[at] == 0x2e))
        at++;
    return (at + 2 < insn->size && insn->bytes[at] == 0x0f && insn->bytes[at + 1] == 0x1f) ||
           (at && at + 1 == insn->size && insn->bytes[at] == 0x90);
}

/* What aligns the code after a return or a jump never runs, and a patch may cover it. */
static size_t room_at(const struct insn *insn, struct bytes code)
{
    const uint8_t int3 = 0xcc;
    bool goes_on = insn->branch != BRANCH_RETURN && insn->branch != BRANCH_JUMP &&
                   insn->branch != BRANCH_INDIRECT_JUMP;
    size_t room = insn->size;
    while (!goes_on && (insn->pc + room) % 8 && room < code.size) {
        struct insn next;
        x64_decode((struct bytes){code.data + room, code.size - room}, insn->pc + room, &next);
        if (code.data[room] != int3 && !is_long_nop(&next))
            return insn->size;
        room += MAX(next.size, 1U);
    }
    return room;
}

enum {
    JUMP_SIZE = 5
};

/* Each prefix moves the operand on by a byte, and so gives other destinations. */
size_t cpu_patch_forms(const struct insn *insn, struct bytes code,
                       struct patch_form out[PATCH_FORMS])
{
    size_t room = room_at(insn, code);
    if (room >= JUMP_SIZE) {
        struct range reach = {insn->pc - MIN(insn->pc, arch->reach), insn->pc + arch->reach};
        out[0] = (struct patch_form){reach, JUMP_SIZE, JUMP_SIZE};
        return 1;
    }
    size_t count = 0;
    for (size_t size = JUMP_SIZE; size < JUMP_SIZE + room && size <= code.size; size++) {
        uint32_t choices = 1U << 8 * (room - (size - sizeof(int32_t)));
        uint32_t operand;
        memcpy(&operand, code.data + size - sizeof operand, sizeof operand);
        addr_t lowest = insn->pc + size + (uint64_t)(int32_t)(operand & -choices);
        out[count++] =
            (struct patch_form){{lowest, lowest + choices}, (uint8_t)size, (uint8_t)room};
    }
    return count;
}

void cpu_encode_patch(const struct patch_form *form, addr_t site, addr_t destination, uint8_t *code)
{
    const uint8_t harmless_prefix = 0x2e;
    uint32_t distance = (uint32_t)(destination - (site + form->size));
    memset(code, harmless_prefix, form->size - JUMP_SIZE);
    code[form->size - JUMP_SIZE] = 0xe9;
    memcpy(code + form->size - sizeof distance, &distance, sizeof distance);
}

/* Linux does not enforce endbr64 in programs. */
bool cpu_is_landing_pad(const struct insn *insn)
{
    (void)insn;
    return false;
}
