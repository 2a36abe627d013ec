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

static struct mem cursor_home(const struct emitter *e)
{
    return e->version == VERSION_CHECKING ? SLOT(countdown) : SLOT(cursor);
}

static void evict_cursor_from(struct emitter *e, enum reg reg)
{
    if (e->state.cursor != reg)
        return;
    x64_store(e, cursor_home(e), reg);
    e->state.cursor = CURSOR_IN_SLOT;
}

static void unstash_for(struct emitter *e, regset_t regs)
{
    if (!e->state.is_stashed || !(regs & (reg_bit(RCX) | reg_bit(SPARE))))
        return;
    x64_move(e, RCX, SPARE);
    e->state.is_stashed = false;
}

/* Afterwards the register may be overwritten. */
void x64_borrow(struct emitter *e, enum reg reg)
{
    unstash_for(e, reg_bit(reg));
    evict_cursor_from(e, reg);
    park(e, reg);
    e->present &= ~reg_bit(reg);
}

static void stash(struct emitter *e)
{
    if (e->state.is_stashed)
        return;
    x64_borrow(e, SPARE);
    if (e->present & reg_bit(RCX))
        x64_move(e, SPARE, RCX);
    else
        x64_load(e, SPARE, home(RCX));
    e->state.is_stashed = true;
    e->state.parked &= ~reg_bit(RCX);
    e->present |= reg_bit(RCX);
}

/* The same for rcx, in the cheapest way. It may take the spare register too. */
void x64_borrow_rcx(struct emitter *e)
{
    bool has_spare = !emit_has_cursor(e) && e->state.parked & reg_bit(SPARE);
    if (has_spare && e->present & reg_bit(RCX))
        stash(e);
    else
        x64_borrow(e, RCX);
}

/* Afterwards the registers hold their native values. */
void x64_give_back(struct emitter *e, regset_t regs)
{
    unstash_for(e, regs);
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
        x64_load(e, reg, cursor_home(e));
    else
        x64_move(e, reg, (enum reg)e->state.cursor);
    e->state.cursor = (uint8_t)reg;
}

void x64_settle(struct emitter *e, struct layout layout)
{
    if (layout.cursor != CURSOR_IN_SLOT)
        x64_hold_cursor(e, (enum reg)layout.cursor);
    for (regset_t regs = layout.parked & ~e->state.parked; regs; regs &= regs - 1)
        park(e, first_of(regs));
    if (layout.is_stashed)
        stash(e);
    x64_give_back(e, ~(layout.parked | (layout.is_stashed ? reg_bit(RCX) : 0)));
    e->state.parked = layout.parked;
    e->present = ~layout.parked;
}
