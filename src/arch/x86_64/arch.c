#include "arch/regset.h"
#include "arch/x86_64/mirror.h"
#include "arch/x86_64/x86_64.h"

#include <asm/perf_regs.h>
#include <asm/prctl.h>
#include <linux/audit.h>
#include <sys/user.h>

/* Newer than some of the headers that perch builds with. */
enum {
    SYS_URETPROBE = 335,
    SYS_UPROBE = 336,
    SYS_MAP_SHADOW_STACK = 453
};

static const uint8_t syscall_kinds[SYSCALL_NUMBERS] = {
#include "arch/syscall_kinds.inc"
    [SYS_poll] = SYSCALL_ROUTINE,
    [SYS_select] = SYSCALL_ROUTINE,
    [SYS_open] = SYSCALL_OPEN,
    [SYS_epoll_wait] = SYSCALL_EPOLL,
    [SYS_fork] = SYSCALL_NATIVE,
    [SYS_vfork] = SYSCALL_NATIVE,
    /* These see or set the registers. */
    [SYS_arch_prctl] = SYSCALL_NATIVE,
    [SYS_URETPROBE] = SYSCALL_NATIVE,
    [SYS_UPROBE] = SYSCALL_NATIVE,
    [SYS_MAP_SHADOW_STACK] = SYSCALL_NATIVE,
};

static const uint8_t dwarf_registers[X64_REGISTERS] = {RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP,
                                                       R8,  R9,  R10, R11, R12, R13, R14, R15};

static uint64_t read_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

static const struct arch x86_64 = {
    .isa = &isa_x86_64,
    .audit_arch = AUDIT_ARCH_X86_64,
    .rseq_signature = 0x53053053,
    .highest_address = UINT64_C(1) << 47,

    .register_count = X64_REGISTERS,
    .sp = RSP,
    .link = NO_REGISTER,
    .frame_pointer = RBP,
    .dwarf_registers = dwarf_registers,
    .perf_registers = {PERF_REG_X86_DI, PERF_REG_X86_BP, NO_REGISTER, PERF_REG_X86_SP,
                       PERF_REG_X86_IP},
    .scratch = SCRATCH,
    .helper = RCX,
    .standard_layout = {.parked = 1U << SCRATCH | 1U << CURSOR,
                        .cursor = CURSOR,
                        .base = NO_REGISTER},
    .spare = SPARE,
    .stashed = RCX,
    .cursor_choices = 0xff00 & ~(1U << SCRATCH),
    .used_unseen = ~(regset_t)0,

    .arguments = X64_ARGUMENTS,
    .temporaries = {RCX, R10, RDX, RSI, RDI, RBX},
    .flags_register = RAX,
    .flag_operators = ~(1U << PERCH_ADD),
    .red_zone = 128,
    .emit_quickly = x64_emit_quickly,
    .unpack_flags = x64_unpack_flags,
    .can_patch = x64_can_patch,
    .gate_reach = MIB(1024),
    .gate_base = GATE_BASE,
    .thread_pointer = x64_thread_pointer,
    .likes_self_pointers = true,
    .gate_frame = X64_GATE_FRAME,

    .reach = INT32_MAX - MAX_OP_BYTES,
    .branch_reach = INT32_MAX - MAX_OP_BYTES,
    .near = INT8_MAX,
    .most_arenas = MAX_ARENAS,
    .largest_callee = 128,
    .mirror_place = cpu_mirror_place,
    .read_ticks = read_ticks,

    .read_regs = regset_read_general,
    .write_regs = regset_write_general,
    .raw_size = sizeof(struct user_regs_struct),
    .unpack_regs = x64_unpack_regs,
    .pack_regs = x64_pack_regs,
    .thread_obstacle = x64_thread_obstacle,

    .syscall_kinds = syscall_kinds,
    .syscall_number = RAX,
    .syscall_result = RAX,
    .syscall_args = X64_SYSCALL_ARGUMENTS,
    .syscall_size = X64_SYSCALL_SIZE,
    .syscall_sized_nop = {0x66, 0x90},
    .finish_syscall = x64_finish_syscall,
    .write_injection_stub = x64_write_injection_stub,
    .stub_reach = UINT64_MAX,
    .leaving_syscalls = {{.number = SYS_arch_prctl, .args = {ARCH_SET_GS}}},
    .leaving_syscall_count = 1,
};

const struct arch *const arch = &x86_64;
