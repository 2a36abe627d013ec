/* Gates, and the jumps that lead to them. The GS base is the program's here, so a register points
 * to the slot. */
#include "arch/regset.h"
#include "arch/x86_64/x86_64.h"
#include "runtime/tools_abi.h"

#include <asm/hwcap2.h>
#include <sys/auxv.h>
#include <sys/user.h>

bool x64_can_patch(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE && __builtin_cpu_supports("bmi2");
}

addr_t x64_thread_pointer(pid_t tid)
{
    struct user_regs_struct regs = {0};
    regset_read(tid, NT_PRSTATUS, &regs, sizeof regs);
    return regs.fs_base;
}

/* In the frame. */
enum {
    SAVED_RCX = 0,
    SAVED_SCRATCH = 8,
    SAVED_BASE = 16,
};

static void assume_frame(struct emitter *e)
{
    e->state.is_on_stack = true;
    e->state.parked = reg_bit(RCX) | reg_bit(SCRATCH) | reg_bit(GATE_BASE);
}

static void pop_frame(struct emitter *e)
{
    x64_load(e, RCX, at(RSP, SAVED_RCX));
    x64_load(e, SCRATCH, at(RSP, SAVED_SCRATCH));
    x64_lea(e, RSP, at(RSP, X64_GATE_FRAME));
    e->state.is_on_stack = false;
    e->state.parked = 0;
}

/* Times 4, the two bits that the kernel sets at the owner's death are gone. */
static void check_owner(struct emitter *e, const struct runtime_geometry *geometry, addr_t bypass)
{
    cpu_constant(e, RCX, geometry->code + offsetof(struct runtime_config, owner));
    x64_load_sized(e, RCX, at(RCX, 0), sizeof(uint32_t));
    x64_lea32(e, RCX, (struct mem){.base = NO_REG, .index = RCX, .shift = 2});
    x64_jump_if_rcx_zero(e, bypass);
}

static void find_slot(struct emitter *e, const struct runtime_geometry *geometry, addr_t bypass)
{
    const int32_t size = sizeof(struct thread_entry);
    if (e->environment->has_self_pointers)
        cpu_thread_pointer(e, RCX);
    else
        x64_read_fs_into_rcx(e);
    cpu_move(e, SCRATCH, RCX);
    x64_not(e, SCRATCH);
    x64_rotate_right(e, RCX, RCX, (uint8_t)__builtin_ctz(KIB(4)));
    x64_zero_extend16(e, RCX, RCX);
    cpu_constant(e, GATE_BASE, geometry->tools + TOOLS_THREADS);
    x64_lea(e, RCX, at_sum(RCX, RCX, 0));
    x64_lea(e, GATE_BASE, (struct mem){-size, GATE_BASE, RCX, 3, false});

    addr_t next = emit_address(e);
    x64_lea(e, GATE_BASE, at(GATE_BASE, size));
    x64_load(e, RCX, at(GATE_BASE, offsetof(struct thread_entry, slot)));
    x64_jump_if_rcx_zero(e, bypass);
    x64_load(e, RCX, at(GATE_BASE, offsetof(struct thread_entry, thread_pointer)));
    x64_jump_unless_zero(e, at_sum(RCX, SCRATCH, 1), next);
    x64_load(e, GATE_BASE, at(GATE_BASE, offsetof(struct thread_entry, slot)));
}

struct layout cpu_enter_gate(struct emitter *e, const struct runtime_geometry *geometry,
                             addr_t bypass)
{
    x64_lea(e, RSP, at(RSP, -X64_GATE_FRAME));
    e->state.is_on_stack = true;
    x64_store(e, at(RSP, SAVED_RCX), RCX);
    x64_store(e, at(RSP, SAVED_SCRATCH), SCRATCH);
    x64_store(e, at(RSP, SAVED_BASE), GATE_BASE);
    assume_frame(e);
    check_owner(e, geometry, bypass);
    find_slot(e, geometry, bypass);
    x64_load(e, RCX, at(RSP, SAVED_BASE));
    x64_store(e, at(GATE_BASE, (int32_t)home_of(GATE_BASE)), RCX);
    pop_frame(e);
    return (struct layout){reg_bit(GATE_BASE), CURSOR_IN_SLOT, GATE_BASE, false};
}

void cpu_leave_gate(struct emitter *e)
{
    cpu_load(e, GATE_BASE, home_of(GATE_BASE));
}

void cpu_bypass_gate(struct emitter *e)
{
    assume_frame(e);
    x64_load(e, GATE_BASE, at(RSP, SAVED_BASE));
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

/* Padding that may run must stay a NOP. In one that has a memory operand with a displacement, any
 * fourth byte will do, and after a return that is the highest of the jump's operand. */
static size_t forms_over_nop(const struct insn *insn, struct bytes code, struct patch_form *out)
{
    static const uint8_t highest_bytes[PATCH_FORMS - 1] = {0xf0, 0xb0, 0x70};
    if (room_at(insn, code) < JUMP_SIZE || code.data[1] != 0x0f || code.data[3] < 0x40 ||
        code.data[3] >= 0xc0)
        return 0;
    for (size_t i = 0; i < COUNT_OF(highest_bytes); i++) {
        const uint8_t bytes[] = {code.data[1], code.data[2], code.data[3], highest_bytes[i]};
        int32_t operand;
        memcpy(&operand, bytes, sizeof operand);
        addr_t destination = insn->pc + JUMP_SIZE + (uint64_t)operand;
        out[i] = (struct patch_form){{destination, destination + 1}, JUMP_SIZE, JUMP_SIZE};
    }
    return COUNT_OF(highest_bytes);
}

/* Each prefix moves the operand on by a byte, and so gives other destinations. */
size_t cpu_patch_forms(const struct insn *insn, struct bytes code, addr_t next_way_in,
                       struct patch_form out[PATCH_FORMS])
{
    size_t room = MAX(MIN(room_at(insn, code), next_way_in - insn->pc), insn->size);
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
    return room == 1 ? count + forms_over_nop(insn, code, out + count) : count;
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
