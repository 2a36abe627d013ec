#include "control/standstill.h"

#include "target/restart.h"

/* Were the thread moved now, the kernel would forget what to do about its call. */
static bool hides_restart(const struct standstill *at)
{
    return at->is_inside && at->regs.restart == RESTART_HIDDEN &&
           at->point.flags & POINT_SYSCALL_MADE;
}

/* A signal cannot be put off, so the kernel decides with the thread where it is, and the frame is
 * made native before the handler runs. Returns false if there is nothing to do. */
static bool let_kernel_decide(struct standstill *at)
{
    struct stop stop = at->stop;
    if (stop.kind == STOP_INTERRUPT || stop.kind == STOP_GROUP) {
        if (!restart_may_reveal(at->process, stop.tid, &at->regs))
            return false;
        at->stop = restart_reveal(at->process, stop.tid);
        return true;
    }
    if (stop.kind != STOP_SIGNAL || process_signal_dumps_core(at->process, stop.tid, stop.signal))
        return false;
    struct delivery delivery = restart_deliver(at->process, stop.tid, stop.signal);
    at->stop = delivery.stop;
    at->frame = delivery.frame;
    return true;
}

bool standstill_find(const struct process *process, const struct recovery_tables *tables,
                     struct stop stop, struct standstill *out)
{
    *out = (struct standstill){.process = process, .stop = stop};
    do {
        if (out->stop.kind == STOP_DEAD ||
            !(out->frame ? frame_get_regs(process, out->frame, &out->regs)
                         : tracee_get_regs(stop.tid, &out->regs)))
            return false;
        out->is_inside = recovery_find(tables, out->regs.pc, &out->point);
    } while (hides_restart(out) && let_kernel_decide(out));
    return true;
}

struct recovery standstill_recover(const struct standstill *at, const struct slot *slot)
{
    struct point point = at->point;
    struct regs regs = at->regs;
    addr_t place = regs.gpr[arch->sp];
    if (!point.is_on_stack)
        return recover(&point, slot, &regs);
    for (regset_t left = point.parked; left; left &= left - 1, place += sizeof(uint64_t))
        process_read(at->process, place, &regs.gpr[__builtin_ctz(left)], sizeof(uint64_t));
    regs.gpr[arch->sp] += arch->gate_frame;
    point.parked = 0;
    return recover(&point, slot, &regs);
}

/* The handler has inherited the one register that a system call keeps borrowed. */
static void mend_frame(const struct standstill *at, const struct regs *native)
{
    uint8_t base = arch->standard_layout.base;
    struct regs live;
    frame_set_regs(at->process, at->frame, native);
    if (base == NO_REGISTER || !tracee_get_regs(at->stop.tid, &live))
        return;
    live.gpr[base] = native->gpr[base];
    tracee_set_regs(at->stop.tid, &live);
}

void standstill_leave(struct standstill *at, addr_t slot, addr_t finish_call,
                      const struct recovery *native)
{
    if (at->frame)
        mend_frame(at, &native->regs);
    else
        recovery_commit(at->process, at->stop.tid, slot, finish_call, native);
    if (at->stop.kind == STOP_SYSCALL_EXIT)
        at->stop = restart_conceal(at->process, at->stop.tid);
}
