#include "arch/x86_64/x86_64.h"

#include <asm/prctl.h>
#include <elf.h>
#include <linux/audit.h>
#include <sys/syscall.h>
#include <sys/user.h>

static const struct arch x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .audit_arch = AUDIT_ARCH_X86_64,
    .rseq_signature = 0x53053053,

    .register_count = X64_REGISTERS,
    .sp = RSP,
    .scratch = SCRATCH,
    .standard_layout = {.parked = 1U << SCRATCH | 1U << CURSOR, .cursor = CURSOR},
    .spare = SPARE,
    .stashed = RCX,
    .cursor_choices = 0xff00 & ~(1U << SCRATCH),
    .reach = INT32_MAX - MAX_OP_BYTES,

    .decode = x64_decode,
    .emit_routines = x64_emit_routines,
    .emit_op = x64_emit_op,
    .usual_size = x64_usual_size,
    .near = INT8_MAX,
    .land = x64_land_site,
    .emit_settle = x64_settle,
    .emit_goto = x64_jump,
    .emit_stub = x64_emit_stub,
    .emit_landing = x64_emit_landing,
    .assume_arrival = x64_assume_arrival,
    .emit_alignment = x64_emit_alignment,
    .link = x64_link,

    .raw_size = sizeof(struct user_regs_struct),
    .unpack_regs = x64_unpack_regs,
    .pack_regs = x64_pack_regs,
    .thread_obstacle = x64_thread_obstacle,

    .syscall_kinds = x64_syscall_kinds,
    .syscall_number = RAX,
    .syscall_result = RAX,
    .syscall_args = X64_SYSCALL_ARGUMENTS,
    .syscall_size = X64_SYSCALL_SIZE,
    .syscall_sized_nop = {0x66, 0x90},
    .finish_syscall = x64_finish_syscall,
    .write_injection_stub = x64_write_injection_stub,
    .leaving_syscall = {.number = SYS_arch_prctl, .args = {ARCH_SET_GS}},
};

const struct arch *const arch = &x86_64;
