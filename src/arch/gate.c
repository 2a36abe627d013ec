#include "arch/gate.h"

#include "arch/backend.h"

static const struct layout native_layout = {.cursor = CURSOR_IN_SLOT, .base = NO_REGISTER};

/* The bypass comes first, with a copy of the instruction. A thread that stands there has not been
 * through the statements. */
bool emit_gate(struct emitter *e, const struct runtime_geometry *geometry, const ir_list *list,
               const struct insn *insn, struct gate_code *out)
{
    addr_t bypass = emit_address(e);
    emit_assume(e, native_layout, insn->pc);
    cpu_bypass_gate(e);
    if (!cpu_displace(e, insn))
        return false;

    emit_assume(e, native_layout, insn->pc);
    cpu_align(e);
    out->entry = emit_address(e);
    out->statements.count = 0;
    e->layout = cpu_enter_gate(e, geometry, bypass);
    emit_assume(e, e->layout, insn->pc);
    vec_each (op, list) {
        addr_t start = emit_address(e);
        addr_t done = emit_statement(e, op);
        vec_push(&out->statements, (struct gate_statement){{start, done}, op->number});
    }
    out->leaving = emit_address(e);
    emit_settle(e, e->layout);
    cpu_leave_gate(e);
    emit_assume(e, native_layout, insn->pc);
    out->displaced = emit_address(e);
    return cpu_displace(e, insn);
}
