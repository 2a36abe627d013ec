/* A thread as ptrace shows it. */
#include "arch/regset.h"
#include "arch/x86_64/x86_64.h"

#include <sys/user.h>

#define RAW(field) (offsetof(struct user_regs_struct, field) / sizeof(uint64_t))

static const size_t raw_index[X64_REGISTERS] = {
    RAW(rax), RAW(rcx), RAW(rdx), RAW(rbx), RAW(rsp), RAW(rbp), RAW(rsi), RAW(rdi),
    RAW(r8),  RAW(r9),  RAW(r10), RAW(r11), RAW(r12), RAW(r13), RAW(r14), RAW(r15),
};

void x64_unpack_regs(struct regs *regs)
{
    for (size_t i = 0; i < X64_REGISTERS; i++)
        regs->gpr[i] = regs->raw[raw_index[i]];
    regs->pc = regs->raw[RAW(rip)];
    regs->flags = regs->raw[RAW(eflags)];
    regs->slot = regs->raw[RAW(gs_base)];
    regs->syscall = regs->raw[RAW(orig_rax)];
    regs->first_argument = regs->gpr[RDI];
    regs->restart = RESTART_SHOWN;
}

void x64_pack_regs(struct regs *regs)
{
    for (size_t i = 0; i < X64_REGISTERS; i++)
        regs->raw[raw_index[i]] = regs->gpr[i];
    regs->raw[RAW(rip)] = regs->pc;
    regs->raw[RAW(eflags)] = regs->flags;
    regs->raw[RAW(gs_base)] = regs->slot;
    regs->raw[RAW(orig_rax)] = regs->syscall;
}

static bool has_shadow_stack(pid_t tid)
{
    enum {
        NOTE_SHADOW_STACK = 0x204
    };
    uint64_t pointer;
    return regset_read(tid, NOTE_SHADOW_STACK, &pointer, sizeof pointer);
}

const char *x64_thread_obstacle(pid_t tid, const struct regs *regs)
{
    enum {
        CODE_SEGMENT_64 = 0x33,
        FLAG_TRAP = 1 << 8,
        FLAG_ALIGNMENT_CHECK = 1 << 18
    };
    if (regs->slot || regs->raw[RAW(gs)])
        return "uses_gs";
    if (regs->raw[RAW(cs)] != CODE_SEGMENT_64 || regs->flags & (FLAG_TRAP | FLAG_ALIGNMENT_CHECK))
        return "cpu_mode";
    return has_shadow_stack(tid) ? "shadow_stack" : NULL;
}

void x64_finish_syscall(struct regs *regs)
{
    regs->pc += X64_SYSCALL_SIZE;
    regs->gpr[RCX] = regs->pc;
}

void x64_write_injection_stub(uint8_t stub[INJECTION_STUB_SIZE], addr_t address,
                              const struct regs *resume)
{
    (void)address;
    static const enum reg clobbered[] = {RAX, RDI, RSI, RDX, R10, R8, R9, RCX, R11};
    /* At an address that is no process's, a jump takes its absolute form. */
    const addr_t nowhere = UINT64_C(0x4000000000000000);
    struct point point;
    struct section section = {
        .address = nowhere, .limit = INJECTION_STUB_SIZE, .points = &point, .point_limit = 2};
    struct emitter e = {.section = &section};
    section.memory = stub;

    cpu_syscall_instruction(&e);
    for (size_t i = 0; i < COUNT_OF(clobbered); i++)
        x64_absolute(&e, clobbered[i], resume->gpr[clobbered[i]]);
    cpu_goto(&e, resume->pc);
}
