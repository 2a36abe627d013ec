/* Borrowing registers from the program and giving them back, as late as possible.
 * Every move here keeps the flags. */
#include "arch/x86_64/x86_64.h"

static enum reg first_of(regset_t regs)
{
    return (enum reg)__builtin_ctz(regs);
}

static void park(struct emitter *e, enum reg reg)
{
    if (e->state.parked & reg_bit(reg))
        return;
    x64_store(e, home(reg), reg);
    e->state.parked |= reg_bit(reg);
}

static void evict_cursor_from(struct emitter *e, enum reg reg)
{
    if (e->state.cursor != reg)
        return;
    x64_store(e, SLOT(cursor), reg);
    e->state.cursor = CURSOR_IN_SLOT;
}

/* Afterwards the register may be overwritten. */
void x64_borrow(struct emitter *e, enum reg reg)
{
    evict_cursor_from(e, reg);
    park(e, reg);
    e->present &= ~reg_bit(reg);
}

/* Afterwards the registers hold their native values. */
void x64_give_back(struct emitter *e, regset_t regs)
{
    for (regs &= all_registers & ~e->present; regs; regs &= regs - 1) {
        enum reg reg = first_of(regs);
        evict_cursor_from(e, reg);
        x64_load(e, reg, home(reg));
        e->present |= reg_bit(reg);
    }
}

/* Afterwards a native instruction can run. Only registers that the layout parks are known to it
 * exactly, so it is taken to read and write all others. */
void x64_prepare_for(struct emitter *e, const struct insn *insn)
{
    x64_give_back(e, insn->uses | ~e->layout.parked);
    e->state.parked &= e->layout.parked & ~insn->writes;
}

void x64_hold_cursor(struct emitter *e, enum reg reg)
{
    if (e->state.cursor == reg)
        return;
    x64_borrow(e, reg);
    if (e->state.cursor == CURSOR_IN_SLOT)
        x64_load(e, reg, SLOT(cursor));
    else
        x64_move(e, reg, (enum reg)e->state.cursor);
    e->state.cursor = (uint8_t)reg;
}

void x64_settle(struct emitter *e, struct layout layout)
{
    x64_hold_cursor(e, (enum reg)layout.cursor);
    for (regset_t regs = layout.parked & ~e->state.parked; regs; regs &= regs - 1)
        park(e, first_of(regs));
    x64_give_back(e, ~layout.parked);
    e->state.parked = layout.parked;
    e->present = ~layout.parked;
}
