/* The stubs through which a thread makes perch's system calls. */
#include "arch/aarch64/aarch64.h"
#include "arch/aarch64/frame.h"
#include "arch/regset.h"

#include <asm/ptrace.h>

struct writer {
    struct point point;
    struct section section;
    struct emitter e;
};

static struct emitter *begin_stub(struct writer *writer, uint8_t *stub, addr_t address)
{
    *writer = (struct writer){.section = {.address = address,
                                          .limit = STUB_CODE_SIZE,
                                          .points = &writer->point,
                                          .point_limit = 2},
                              .e.section = &writer->section};
    writer->section.memory = stub;
    cpu_syscall_instruction(&writer->e);
    return &writer->e;
}

/* Only a direct branch destroys no register, which is why this one must be near. */
void a64_write_injection_stub(uint8_t stub[INJECTION_STUB_SIZE], addr_t address,
                              const struct regs *resume)
{
    static const unsigned clobbered[] = {0, 1, 2, 3, 4, 5, X8};
    struct writer writer;
    struct emitter *e = begin_stub(&writer, stub, address);
    for (size_t i = 0; i < COUNT_OF(clobbered); i++)
        cpu_constant(e, clobbered[i], resume->gpr[clobbered[i]]);
    cpu_goto(e, resume->pc);
}

/* The kernel does not read a frame's siginfo, so that is left out. */
static void write_frame(uint8_t out[FAR_STUB_DATA_SIZE], pid_t tid, const struct regs *resume)
{
    _Static_assert(offsetof(struct frame, end) - sizeof(siginfo_t) <= FAR_STUB_DATA_SIZE,
                   "no room");
    struct frame frame = {0};
    struct user_fpsimd_state floats = {0};
    struct regs packed = *resume;
    a64_pack_regs(&packed);
    frame_begin(&frame);
    memcpy(frame.regs, packed.raw, sizeof frame.regs);
    frame.pc = resume->pc;
    frame.pstate = packed.raw[A64_REGISTERS + 1];
    ptrace(PTRACE_GETSIGMASK, tid, sizeof *frame.mask, frame.mask);
    regset_read(tid, NT_FPREGSET, &floats, sizeof floats);
    memcpy(frame.floats.vregs, floats.vregs, sizeof floats.vregs);
    frame.floats.fpsr = floats.fpsr;
    frame.floats.fpcr = floats.fpcr;
    memcpy(out, (uint8_t *)&frame + sizeof(siginfo_t), FAR_STUB_DATA_SIZE);
}

void a64_write_far_stub(uint8_t data[FAR_STUB_DATA_SIZE], uint8_t stub[INJECTION_STUB_SIZE],
                        addr_t address, pid_t tid, const struct regs *resume)
{
    struct writer writer;
    struct emitter *e = begin_stub(&writer, stub, address);
    write_frame(data, tid, resume);
    cpu_constant(e, X0, resume->first_argument);
    cpu_constant(e, X8, SYS_rt_sigreturn);
    cpu_constant(e, SCRATCH, address - FAR_STUB_DATA_SIZE - sizeof(siginfo_t));
    a64_move_with_sp(e, SP, SCRATCH);
    cpu_syscall_instruction(e);
}
