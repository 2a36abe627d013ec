/* A stopped thread's system call, as struct regs has it.
 *
 * The kernel shows less here than on other CPUs:
 * - The result overwrites the first argument.
 * - At the entry and the exit of a call, x7 says which of them it is, and cannot be written.
 * - Before it reports an interrupt or a signal, it forgets the call's number, and rewinds a call
 *   that it may restart.
 * So what was seen or written at one stop is remembered for the next. */
#include "arch/aarch64/aarch64.h"
#include "arch/regset.h"
#include "base/file.h"
#include "base/map.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* Past the kernel's part of regs->raw. */
enum {
    RAW_LACKS_X7 = 39
};

/* What a thread was doing just after it was seized. From then on no signal reaches it unseen. */
struct first_look {
    bool is_valid; /* until its first stop */
    bool was_blocked;
    addr_t pc; /* of a blocked one */
    uint64_t first_argument;
    uint64_t signals_in_hand; /* blocked and caught, for one that was not */
};

struct memory {
    struct first_look look;
    bool is_watched; /* it has stopped at every call since it last stopped */

    /* While these three are as the kernel has them, the rest holds. */
    addr_t pc;
    addr_t sp;
    uint64_t x0;

    uint64_t syscall;
    uint64_t first_argument;
    uint64_t result;
    bool is_rewound;
    enum restart restart;
};

static struct map memories; /* by thread id; only the tracing thread comes here */

static struct memory *memory_of(pid_t tid)
{
    struct memory *memory = map_get_pointer(&memories, (uint64_t)tid);
    if (!memory)
        map_set_pointer(&memories, (uint64_t)tid, memory = NEW(struct memory));
    return memory;
}

static int open_proc(pid_t tid, const char *name)
{
    AUTO(mem_drop) char *path = text_format("/proc/%d/task/%d/%s", tid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static char *read_proc(pid_t tid, const char *name)
{
    AUTO(fd_drop) int fd = open_proc(tid, name);
    char *text = fd < 0 ? NULL : file_read_text(fd, NULL);
    return text ? text : text_copy("");
}

static struct first_look look_at(pid_t tid)
{
    AUTO(mem_drop) char *call = read_proc(tid, "syscall");
    struct first_look look = {.is_valid = true, .was_blocked = isdigit(call[0])};
    if (look.was_blocked) {
        look.first_argument = text_number_after(call, " ", 16);
        look.pc = text_number_after(strrchr(call, ' '), " ", 16);
        return look;
    }
    AUTO(mem_drop) char *status = read_proc(tid, "status");
    look.signals_in_hand =
        text_number_after(status, "\nSigBlk:", 16) & text_number_after(status, "\nSigCgt:", 16);
    return look;
}

void a64_follow(pid_t tid, enum tracer_step tracing)
{
    if (tracing == TRACING_SEES_CALLS) {
        memory_of(tid)->is_watched = true;
        return;
    }
    free(map_get_pointer(&memories, (uint64_t)tid));
    map_remove(&memories, (uint64_t)tid);
    if (tracing == TRACING_BEGINS)
        memory_of(tid)->look = look_at(tid);
}

static void remember(pid_t tid, const struct regs *regs, const struct regs *kernels)
{
    struct memory *memory = memory_of(tid);
    *memory = (struct memory){
        .is_watched = memory->is_watched,
        .pc = kernels->pc,
        .sp = kernels->gpr[SP],
        .x0 = kernels->gpr[X0],
        .syscall = regs->syscall,
        .first_argument = regs->first_argument,
        .result = regs->gpr[X0],
        .is_rewound = regs->pc != kernels->pc,
        .restart = regs->restart,
    };
}

static bool recall(const struct memory *memory, struct regs *regs)
{
    if (!memory->pc || regs->pc != memory->pc || regs->gpr[SP] != memory->sp ||
        regs->gpr[X0] != memory->x0)
        return false;
    regs->pc += memory->is_rewound ? INSN_SIZE : 0;
    regs->gpr[X0] = memory->result;
    regs->syscall = memory->syscall;
    regs->first_argument = memory->first_argument;
    regs->restart = memory->restart;
    return true;
}

static uint8_t syscall_stop(pid_t tid)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    return info.op;
}

static uint64_t get_number(pid_t tid)
{
    int number = -1;
    regset_read(tid, NT_ARM_SYSTEM_CALL, &number, sizeof number);
    return (uint64_t)number;
}

static bool set_number(pid_t tid, uint64_t number)
{
    return regset_write(tid, NT_ARM_SYSTEM_CALL, &(int){(int)number}, sizeof(int));
}

static bool is_syscall_at(pid_t tid, addr_t pc)
{
    uint64_t words = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, align_down(pc, sizeof words), 0L);
    return (uint32_t)(words >> pc % sizeof words * 8) == SVC;
}

static bool has_handler(pid_t tid, int signal)
{
    AUTO(mem_drop) char *status = read_proc(tid, "status");
    return text_number_after(status, "\nSigCgt:", 16) >> (signal - 1) & 1;
}

/* The kernel still has it, but tells only at a stop that it takes for one in front of a call. The
 * details that a handler will see are not risked for that. */
static bool find_first_argument(pid_t tid, const struct first_look *look, struct regs *regs)
{
    siginfo_t real;
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GETSIGINFO, tid, 0L, &real))
        return false;
    if (real.si_code >> 8 != PTRACE_EVENT_STOP && has_handler(tid, real.si_signo)) {
        regs->first_argument = look->first_argument;
        return look->pc == regs->pc;
    }
    siginfo_t pretended = real;
    pretended.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
    ptrace(PTRACE_SETSIGINFO, tid, 0L, &pretended);
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    ptrace(PTRACE_SETSIGINFO, tid, 0L, &real);
    regs->first_argument = info.seccomp.args[0];
    return info.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

static bool lies_below_stack(pid_t tid, const struct regs *regs)
{
    const size_t largest_frame = KIB(16);
    const size_t size = (A64_REGISTERS + 1) * sizeof *regs->raw;
    AUTO(fd_drop) int memory = open_proc(tid, "mem");
    AUTO(mem_drop) uint8_t *below = mem_zeroed(largest_frame, 1);
    for (size_t at = 0; at < largest_frame; at += KIB(1))
        if (pread(memory, below + at, KIB(1), (off_t)(regs->gpr[SP] - largest_frame + at)) < 0)
            continue;
    return memmem(below, largest_frame, regs->raw, size);
}

/* A return from a handler looks just like the end of the call that the handler had interrupted, and
 * has lost its first argument. But it unblocks a signal, or leaves a frame with these registers. */
static bool has_left_handler(pid_t tid, const struct first_look *look, const struct regs *regs)
{
    if (look->was_blocked && look->pc == regs->pc)
        return false;
    AUTO(mem_drop) char *status = read_proc(tid, "status");
    uint64_t blocked = text_number_after(status, "\nSigBlk:", 16);
    uint64_t after_call = blocked;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof after_call, &after_call);
    bool has_mask_of_call = blocked != after_call;
    return !has_mask_of_call && (look->signals_in_hand & ~blocked || lies_below_stack(tid, regs));
}

/* For a thread that may have made calls unseen, and stands after the instruction for one. One
 * that is not new was in the cache, whose slot has the first argument. */
static void guess_call(pid_t tid, const struct memory *memory, struct regs *regs)
{
    enum syscall_kind kind = syscall_kind_in(arch->syscall_kinds, regs->gpr[X8]);
    bool matters = memory->look.is_valid && kind != SYSCALL_PLAIN && kind != SYSCALL_ROUTINE;
    if (matters && has_left_handler(tid, &memory->look, regs))
        return;
    if (!matters || find_first_argument(tid, &memory->look, regs))
        regs->syscall = regs->gpr[X8];
    /* Then it is a value of the program's, and no result. */
    if (regs_will_restart(regs))
        regs->syscall = NO_SYSCALL;
}

static void assume_rewound(struct regs *regs)
{
    regs->syscall = regs->gpr[X8];
    regs->gpr[X0] = (uint64_t)-ERESTARTNOINTR;
    regs->pc += INSN_SIZE;
    regs->restart = RESTART_HIDDEN;
}

bool a64_read_regs(pid_t tid, struct regs *out)
{
    if (!regset_read_general(tid, out))
        return false;
    const struct regs kernels = *out;
    const struct memory *memory = memory_of(tid);
    uint8_t stop = syscall_stop(tid);
    out->raw[RAW_LACKS_X7] = stop != PTRACE_SYSCALL_INFO_NONE;
    out->syscall = get_number(tid);

    if (stop == PTRACE_SYSCALL_INFO_EXIT) {
        out->first_argument = memory->first_argument;
    } else if (stop == PTRACE_SYSCALL_INFO_NONE && out->syscall == NO_SYSCALL &&
               !recall(memory, out)) {
        if (is_syscall_at(tid, out->pc))
            assume_rewound(out);
        else if (!memory->is_watched && is_syscall_at(tid, out->pc - INSN_SIZE))
            guess_call(tid, memory, out);
    }
    remember(tid, out, &kernels);
    return true;
}

bool a64_write_regs(pid_t tid, const struct regs *regs)
{
    struct regs meant = *regs;
    struct regs kernels = *regs;
    struct regs now;
    uint8_t stop = syscall_stop(tid);
    if (stop == PTRACE_SYSCALL_INFO_NONE && regs_will_restart(regs)) {
        kernels = regs_after_restart(regs);
        meant.restart = regs->restart == RESTART_HIDDEN ? RESTART_HIDDEN : RESTART_OWED;
    } else {
        meant.restart = RESTART_SHOWN;
    }
    if (regs->raw[RAW_LACKS_X7] && stop == PTRACE_SYSCALL_INFO_NONE &&
        regset_read_general(tid, &now))
        kernels.gpr[X7] = now.gpr[X7];
    if (stop == PTRACE_SYSCALL_INFO_ENTRY && !set_number(tid, regs->syscall))
        return false;
    remember(tid, &meant, &kernels);
    return regset_write_general(tid, &kernels);
}
