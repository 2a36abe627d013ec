/* A thread that is stopped among an instruction's statements must do the rest, and only the rest,
 * when it comes back to that instruction: at once, or after a signal handler. */
#include "control/internal.h"

static bool in_gate(const struct gate *gate, addr_t address, addr_t pc, struct bookmark *out)
{
    const struct gate_code *code = &gate->code;
    *out = (struct bookmark){.at = {pc, pc, 0, false}, .gate = gate};
    vec_each (statement, &code->statements) {
        if (address >= statement->code.start)
            out->at.done = statement->number + (address >= statement->code.end);
        out->at.is_in_statement |= range_has(statement->code, address);
    }
    return pc == gate->record.site && address >= code->entry;
}

static bool find_at(const struct attachment *a, addr_t address, addr_t pc, struct bookmark *out)
{
    const struct gate *gate = a->space.gates ? gates_find(a->space.gates, address) : NULL;
    return gate ? in_gate(gate, address, pc, out)
                : foothold_find(a->space.base->translator, address, pc, &out->at);
}

/* Its statements are done before it leaves its block for the runtime. */
static bool is_about_to_call(struct attachment *a, const struct thread *thread,
                             const struct standstill *at, addr_t pc)
{
    struct modules *modules = &codebase_through(a)->modules;
    struct module *module = modules_find(modules, pc);
    struct insn insn = {0};
    if (module && !thread->is_probed && !(at->point.flags & POINT_SYSCALL_MADE) &&
        thread->slot.shared->request != REQUEST_TRANSLATION)
        module_decode(modules, module, pc, &insn);
    return insn.role == INSN_SYSCALL || insn.role == INSN_NOTICE;
}

static bool find(struct attachment *a, const struct thread *thread, const struct standstill *at,
                 addr_t pc, struct bookmark *out)
{
    const struct slot *slot = thread->slot.shared;
    uint32_t handling = slot->handling;
    if ((point_is_programs_own(&at->point) || at->point.is_reading_code) &&
        find_at(a, at->regs.pc, pc, out))
        return true;
    if (handling != HANDLING_NONE && find_at(a, slot->back, pc, out)) {
        out->at.done -= handling == HANDLING_DUE && out->at.done;
        out->at.is_in_statement = false;
        return true;
    }
    *out = (struct bookmark){.at = {pc, pc, UINT32_MAX, false}};
    return is_about_to_call(a, thread, at, pc);
}

/* Only a statement's own load or store can fault, and then the statement is left out. */
static void take_blame(struct attachment *a, struct thread *thread, struct foothold *at)
{
    siginfo_t info;
    if (!tracee_get_siginfo(thread->tid, &info) || !signal_is_fault(&info))
        return;
    thread->signal_is_ours = true;
    at->done++;
    if (!a->recorder->progress->faults++)
        recorder_notice(a->recorder,
                        "an operation of a tool has faulted at %#lx; such ones are left out",
                        at->pc);
}

void bookmark_note(struct attachment *a, struct thread *thread, const struct standstill *at,
                   const struct regs *native)
{
    struct bookmark mark = {0};
    if (!thread->tooled || !find(a, thread, at, native->pc, &mark))
        return;
    if (mark.at.is_in_statement && at->stop.kind == STOP_SIGNAL)
        take_blame(a, thread, &mark.at);
    if (mark.at.pc == mark.at.block && !mark.at.done)
        return;
    mark.sp = native->gpr[arch->sp];
    if (thread->bookmark_count == COUNT_OF(thread->bookmarks))
        memmove(thread->bookmarks, thread->bookmarks + 1, --thread->bookmark_count * sizeof mark);
    thread->bookmarks[thread->bookmark_count++] = mark;
    thread->bookmark_age = 0;
}

/* Later ones are of signal handlers that have not returned. */
bool bookmark_take(struct thread *thread, const struct regs *regs, struct bookmark *out)
{
    for (size_t i = thread->bookmark_count; i--;) {
        *out = thread->bookmarks[i];
        if (out->at.pc == regs->pc && out->sp == regs->gpr[arch->sp]) {
            thread->bookmark_count = i;
            return true;
        }
    }
    return false;
}
