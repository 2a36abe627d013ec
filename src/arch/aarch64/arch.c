#include "arch/aarch64/aarch64.h"
#include "arch/aarch64/mirror.h"

#include <asm/perf_regs.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/user.h>

static const uint8_t syscall_kinds[SYSCALL_NUMBERS] = {
#include "arch/syscall_kinds.inc"
};

#define BRANCH_REACH (MIB(128) - MAX_OP_BYTES)

static const uint8_t dwarf_registers[A64_REGISTERS] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                                       11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                                       22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

static uint64_t read_ticks(void)
{
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static const struct arch aarch64 = {
    .isa = &isa_aarch64,
    .audit_arch = AUDIT_ARCH_AARCH64,
    .rseq_signature = 0xd428bc00,
    .highest_address = UINT64_C(1) << 48,

    .register_count = A64_REGISTERS,
    .sp = SP,
    .link = LINK,
    .frame_pointer = FRAME,
    .dwarf_registers = dwarf_registers,
    .perf_registers = {PERF_REG_ARM64_X0, PERF_REG_ARM64_X29, PERF_REG_ARM64_LR, PERF_REG_ARM64_SP,
                       PERF_REG_ARM64_PC},
    .scratch = SCRATCH,
    .helper = HELPER,
    .standard_layout = {.parked = 1U << CURSOR | 1U << SCRATCH | 1U << HELPER | 1U << BASE,
                        .cursor = CURSOR,
                        .base = BASE},
    .spare = SPARE,
    .stashed = HELPER,
    /* A signal handler that runs with no tracer there may rely on x28, as Go's does, or on x29. */
    .cursor_choices = ((1U << 28) - 1) & ~(1U << SCRATCH | 1U << HELPER),
    .used_by_tools = 1U << HELPER,

    .arguments = A64_SYSCALL_ARGUMENTS,
    .temporaries = {SCRATCH, 14, 13, 12, 11, 10, 9, 8},
    .flags_register = HELPER,
    .flag_operators = ~0U << PERCH_EQUAL,
    .unpack_flags = a64_unpack_flags,
    .gate_reach = BRANCH_REACH - MIB(2),
    .gate_base = BASE,
    .gate_frame = A64_GATE_FRAME,
    .thread_pointer = a64_thread_pointer,

    /* Any address is one load from a literal away, so one arena serves all modules. */
    .reach = MIB(4096) - MIB(1),
    .branch_reach = BRANCH_REACH,
    .near = KIB(24),
    .most_arenas = 1,
    .largest_callee = 400,
    .mirror_place = cpu_mirror_place,
    .features = a64_features,
    .read_ticks = read_ticks,

    .read_regs = a64_read_regs,
    .write_regs = a64_write_regs,
    .follow = a64_follow,
    .raw_size = sizeof(struct user_regs_struct),
    .unpack_regs = a64_unpack_regs,
    .pack_regs = a64_pack_regs,
    .raw_in_frame = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs),
    .save_vectors = a64_save_vectors,
    .restore_vectors = a64_restore_vectors,
    .unpark_vectors = a64_unpark_vectors,
    .thread_obstacle = a64_thread_obstacle,

    .syscall_kinds = syscall_kinds,
    .syscall_number = X8,
    .syscall_result = X0,
    .syscall_args = A64_SYSCALL_ARGUMENTS,
    .syscall_size = INSN_SIZE,
    .syscall_sized_nop = {0x1f, 0x20, 0x03, 0xd5},
    .finish_syscall = a64_finish_syscall,
    .write_injection_stub = a64_write_injection_stub,
    .stub_reach = BRANCH_REACH - KIB(8),
    .write_far_stub = a64_write_far_stub,
    .leaving_syscalls = {{.number = SYS_rt_sigprocmask, .args = {SIG_BLOCK, 0, 1, 8}},
                         {.number = SYS_rt_sigreturn}},
    .leaving_syscall_count = 2,
};

const struct arch *const arch = &aarch64;
