/* Gates, and the jumps that lead to them. */
#include "arch/aarch64/aarch64.h"
#include "arch/regset.h"
#include "runtime/tools_abi.h"

addr_t a64_thread_pointer(pid_t tid)
{
    addr_t pointer = 0;
    regset_read(tid, NT_ARM_TLS, &pointer, sizeof pointer);
    return pointer;
}

static void assume_frame(struct emitter *e, regset_t parked)
{
    e->state.is_on_stack = true;
    e->state.parked = parked;
}

static void check_owner(struct emitter *e, const struct runtime_geometry *geometry, addr_t bypass)
{
    const unsigned tid_bits = 30;
    cpu_constant(e, SCRATCH, geometry->code + offsetof(struct runtime_config, owner));
    cpu_read(e, SCRATCH, SCRATCH, sizeof(uint32_t));
    a64_shift_bits(e, SCRATCH, SCRATCH, 0, tid_bits);
    a64_branch(e, if_zero(SCRATCH), aim_at(bypass));
}

static void find_slot(struct emitter *e, const struct runtime_geometry *geometry, addr_t bypass)
{
    cpu_thread_pointer(e, SPARE);
    cpu_move(e, HELPER, SPARE);
    cpu_compute_with(e, PERCH_SHIFT_RIGHT, HELPER, (uint64_t)__builtin_ctz(KIB(4)));
    a64_shift_bits(e, HELPER, HELPER, __builtin_ctz(sizeof(struct thread_entry)),
                   __builtin_ctz(THREAD_ENTRIES));
    cpu_constant(e, SCRATCH, geometry->tools + TOOLS_THREADS);
    a64_add(e, SCRATCH, SCRATCH, HELPER);

    addr_t next = emit_address(e);
    a64_load_pair(e, HELPER, BASE, SCRATCH, 0);
    a64_branch(e, if_zero(BASE), aim_at(bypass));
    a64_add_constant(e, SCRATCH, SCRATCH, sizeof(struct thread_entry));
    a64_exclusive_or(e, HELPER, HELPER, SPARE);
    a64_branch(e, if_not_zero(HELPER), aim_at(next));
}

struct layout cpu_enter_gate(struct emitter *e, const struct runtime_geometry *geometry,
                             addr_t bypass)
{
    a64_add_constant(e, SP, SP, -A64_GATE_FRAME);
    assume_frame(e, 0);
    a64_store_pair(e, SP, 0, SPARE, SCRATCH);
    a64_store_pair(e, SP, 16, HELPER, BASE);
    assume_frame(e, e->standard.parked);
    check_owner(e, geometry, bypass);
    find_slot(e, geometry, bypass);
    for (int32_t offset = 0; offset < 32; offset += 16) {
        a64_load_pair(e, SCRATCH, HELPER, SP, offset);
        a64_store_pair(e, BASE, (int32_t)home_of(SPARE) + offset, SCRATCH, HELPER);
    }
    a64_add_constant(e, SP, SP, A64_GATE_FRAME);
    return e->standard;
}

void cpu_leave_gate(struct emitter *e)
{
    a64_load_pair(e, SPARE, SCRATCH, BASE, (int32_t)home_of(SPARE));
    a64_load_pair(e, HELPER, BASE, BASE, (int32_t)home_of(HELPER));
}

void cpu_bypass_gate(struct emitter *e)
{
    assume_frame(e, e->standard.parked);
    a64_load_pair(e, SPARE, SCRATCH, SP, 0);
    a64_load_pair(e, HELPER, BASE, SP, 16);
    a64_add_constant(e, SP, SP, A64_GATE_FRAME);
    e->state.is_on_stack = false;
    e->state.parked = 0;
}

static bool near_enough(const struct emitter *e, addr_t address)
{
    return a64_reaches(e, address) && a64_reaches(e, address - MAX_OP_BYTES);
}

/* An instruction that only sets a register may take several here: what it had is dead. */
bool cpu_displace(struct emitter *e, const struct insn *insn)
{
    uint32_t word = word_at(insn->bytes);
    if (insn->role != INSN_PLAIN || insn->monitor != MONITOR_UNUSED || IS(word, LITERAL_LOAD) ||
        insn->branch == BRANCH_INDIRECT_CALL || cpu_is_landing_pad(insn) ||
        !near_enough(e, insn->pc) ||
        (branch_is_direct(insn->branch) && !near_enough(e, insn->target)))
        return false;
    if (insn->branch == BRANCH_CALL)
        cpu_constant(e, LINK, insn_end(insn));
    if (IS(word, ADDRESS))
        cpu_constant(e, register_at(word, FIELD_D), insn->target);
    else if (IS(word, BRANCH_OR_CALL))
        cpu_goto(e, insn->target);
    else if (insn->branch != BRANCH_CONDITIONAL)
        a64_put(e, word);
    else
        a64_branch(e, word, aim_at(insn->target));
    emit_at_pc(e, insn_end(insn));
    cpu_goto(e, insn_end(insn));
    return true;
}

size_t cpu_patch_forms(const struct insn *insn, struct bytes code, addr_t next_way_in,
                       struct patch_form out[PATCH_FORMS])
{
    (void)code;
    (void)next_way_in;
    struct range reach = {insn->pc - MIN(insn->pc, arch->branch_reach),
                          insn->pc + arch->branch_reach};
    out[0] = (struct patch_form){reach, INSN_SIZE, INSN_SIZE};
    return 1;
}

void cpu_encode_patch(const struct patch_form *form, addr_t site, addr_t destination, uint8_t *code)
{
    uint32_t word = a64_with_distance(JUMP, destination - site);
    memcpy(code, &word, form->size);
}

/* bti, and paciasp and pacibsp, which count as one. */
bool cpu_is_landing_pad(const struct insn *insn)
{
    uint32_t word = word_at(insn->bytes);
    return IS(word, 0xffffff3f, 0xd503241f) || IS(word, 0xffffffbf, 0xd503233f);
}
