#include "arch/backend.h"

static unsigned first_of(regset_t regs)
{
    return (unsigned)__builtin_ctz(regs);
}

static void park(struct emitter *e, unsigned reg)
{
    if (e->state.parked & reg_bit(reg))
        return;
    cpu_store(e, home_of(reg), reg);
    e->state.parked |= reg_bit(reg);
}

static size_t cursor_home(const struct emitter *e)
{
    return e->version == VERSION_CHECKING ? IN_SLOT(countdown) : IN_SLOT(cursor);
}

static void evict_cursor_from(struct emitter *e, unsigned reg)
{
    if (e->state.cursor != reg)
        return;
    cpu_store(e, cursor_home(e), reg);
    e->state.cursor = CURSOR_IN_SLOT;
}

static void unstash_for(struct emitter *e, regset_t regs)
{
    if (!e->state.is_stashed || !(regs & (reg_bit(arch->stashed) | reg_bit(arch->spare))))
        return;
    cpu_move(e, arch->stashed, arch->spare);
    e->state.is_stashed = false;
}

static void note_overwriting(struct emitter *e, unsigned reg)
{
    if (reg == arch->scratch)
        e->shadow_at_hand = 0;
}

static void take(struct emitter *e, unsigned reg)
{
    note_overwriting(e, reg);
    unstash_for(e, reg_bit(reg));
    evict_cursor_from(e, reg);
    park(e, reg);
    e->present &= ~reg_bit(reg);
}

static void hold_base(struct emitter *e, unsigned reg)
{
    if (e->base == reg)
        return;
    take(e, reg);
    cpu_move(e, reg, e->base);
    e->base = (uint8_t)reg;
}

/* Unlike the cursor, the base cannot wait in the slot. So it moves to another register: its usual
 * one, or one that is parked anyway, or the last of all, which compilers use least. */
static void evict_base_from(struct emitter *e, regset_t regs)
{
    if (!(regs & reg_bit(e->base)))
        return;
    regset_t free =
        arch->cursor_choices & ~regs & ~reg_bit(e->state.cursor) & ~reg_bit(e->layout.cursor);
    regset_t usual = free & reg_bit(e->layout.base);
    regset_t parked = free & e->state.parked;
    hold_base(e, usual | parked ? first_of(usual ? usual : parked)
                                : 31 - (unsigned)__builtin_clz(free));
}

void emit_borrow(struct emitter *e, unsigned reg)
{
    evict_base_from(e, reg_bit(reg));
    take(e, reg);
}

void emit_stash(struct emitter *e)
{
    if (e->state.is_stashed)
        return;
    emit_borrow(e, arch->spare);
    if (e->present & reg_bit(arch->stashed))
        cpu_move(e, arch->spare, arch->stashed);
    else
        cpu_load(e, arch->spare, home_of(arch->stashed));
    e->state.is_stashed = true;
    e->state.parked &= ~reg_bit(arch->stashed);
    e->present |= reg_bit(arch->stashed);
}

void emit_give_back(struct emitter *e, regset_t regs)
{
    unstash_for(e, regs);
    evict_base_from(e, regs);
    for (regs &= all_registers() & ~e->present; regs; regs &= regs - 1) {
        unsigned reg = first_of(regs);
        note_overwriting(e, reg);
        evict_cursor_from(e, reg);
        cpu_load(e, reg, home_of(reg));
        e->present |= reg_bit(reg);
    }
}

void emit_prepare_for(struct emitter *e, const struct insn *insn)
{
    regset_t unseen = arch->used_unseen & ~e->layout.parked;
    emit_give_back(e, insn->uses | unseen);
    e->state.parked &= ~(insn->writes | unseen);
}

static void hold_cursor(struct emitter *e, unsigned reg)
{
    if (e->state.cursor == reg)
        return;
    emit_borrow(e, reg);
    if (e->state.cursor == CURSOR_IN_SLOT)
        cpu_load(e, reg, cursor_home(e));
    else
        cpu_move(e, reg, e->state.cursor);
    e->state.cursor = (uint8_t)reg;
}

unsigned emit_hold_cursor(struct emitter *e)
{
    if (e->state.cursor == CURSOR_IN_SLOT)
        hold_cursor(e, e->layout.cursor);
    return e->state.cursor;
}

void emit_settle(struct emitter *e, struct layout layout)
{
    hold_base(e, layout.base);
    if (layout.cursor != CURSOR_IN_SLOT)
        hold_cursor(e, layout.cursor);
    for (regset_t regs = layout.parked & ~e->state.parked; regs; regs &= regs - 1)
        park(e, first_of(regs));
    if (layout.is_stashed)
        emit_stash(e);
    emit_give_back(e, ~(layout.parked | (layout.is_stashed ? reg_bit(arch->stashed) : 0)));
    e->state.parked = layout.parked;
    e->present = ~layout.parked;
}
