#include "target/seccomp.h"

#include "arch/arch.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Syscall user dispatch turns calls from most addresses into signals. */
static bool has_user_dispatch(pid_t tid)
{
    enum {
        GET_USER_DISPATCH = 0x4211
    };
    uint64_t mode_and_more[4] = {0};
    return !syscall(SYS_ptrace, (long)GET_USER_DISPATCH, (long)tid, sizeof mode_and_more,
                    mode_and_more) &&
           mode_and_more[0];
}

static bool read_filters(pid_t tid, uint64_t count, struct seccomp *out)
{
    for (uint64_t i = 0; i < count; i++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, i, NULL);
        if (length <= 0)
            return false;
        seccomp_filter filter = {0};
        vec_reserve(&filter, BPF_MAXINSNS);
        filter.count = (size_t)length;
        vec_push(&out->filters, filter);
        if (ptrace(PTRACE_SECCOMP_GET_FILTER, tid, i, filter.items) != length)
            return false;
    }
    return count > 0;
}

/* Inside a container nobody can read its filter. If the thread has as many filters as perch and
 * sees the same mounts, it has the container's, under which perch makes the same calls. */
static bool has_our_own_filters(const struct process *process, const struct thread_status *status)
{
    AUTO(process_close) struct process self = NO_PROCESS;
    struct thread_status own;
    struct stat our_mounts;
    struct stat its_mounts;
    return succeeded(process_open(getpid(), &self)) &&
           process_thread_status(&self, self.pid, &own) && status->seccomp_filters &&
           own.seccomp_filters == status->seccomp_filters &&
           !fstatat(self.directory, "ns/mnt", &our_mounts, 0) &&
           !fstatat(process->directory, "ns/mnt", &its_mounts, 0) &&
           our_mounts.st_ino == its_mounts.st_ino;
}

void seccomp_read(const struct process *process, pid_t tid, struct seccomp *out)
{
    struct thread_status status = {0};
    *out = (struct seccomp){.is_unknown = has_user_dispatch(tid)};
    out->is_unknown |= !process_thread_status(process, tid, &status);
    if (!status.seccomp_mode || read_filters(tid, status.seccomp_filters, out))
        return;
    seccomp_free(out);
    out->is_unknown |= !has_our_own_filters(process, &status);
}

enum seccomp_outlook seccomp_outlook(const struct process *process,
                                     const struct thread_status *status)
{
    if (!status->seccomp_mode)
        return SECCOMP_HARMLESS;
    if (status->seccomp_filters && process_self_can(CAP_SYS_ADMIN) && !prctl(PR_GET_SECCOMP))
        return SECCOMP_READABLE;
    return has_our_own_filters(process, status) ? SECCOMP_HARMLESS : SECCOMP_UNREADABLE;
}

void seccomp_free(struct seccomp *seccomp)
{
    vec_each (filter, &seccomp->filters)
        vec_free(filter);
    vec_free(&seccomp->filters);
}

/* The classic BPF machine. The kernel has checked that a filter stays in bounds, and ends. */
struct machine {
    uint32_t a;
    uint32_t x;
    uint32_t memory[BPF_MEMWORDS];
    struct seccomp_data data;
};

static uint32_t compute(unsigned operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? a / b : 0;
    case BPF_AND:
        return a & b;
    case BPF_OR:
        return a | b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << (b % 32);
    case BPF_RSH:
        return a >> (b % 32);
    default:
        return -a;
    }
}

static size_t jump_distance(struct sock_filter insn, uint32_t a, uint32_t b)
{
    switch (BPF_OP(insn.code)) {
    case BPF_JEQ:
        return a == b ? insn.jt : insn.jf;
    case BPF_JGT:
        return a > b ? insn.jt : insn.jf;
    case BPF_JGE:
        return a >= b ? insn.jt : insn.jf;
    case BPF_JSET:
        return a & b ? insn.jt : insn.jf;
    default:
        return insn.k;
    }
}

static uint32_t load(const struct machine *machine, struct sock_filter insn)
{
    uint32_t word = insn.k;
    if (BPF_MODE(insn.code) == BPF_ABS && insn.k <= sizeof machine->data - sizeof word)
        memcpy(&word, (const char *)&machine->data + insn.k, sizeof word);
    if (BPF_MODE(insn.code) == BPF_MEM)
        word = machine->memory[insn.k % BPF_MEMWORDS];
    return BPF_MODE(insn.code) == BPF_LEN ? sizeof machine->data : word;
}

static uint32_t run(const seccomp_filter *filter, struct machine m)
{
    for (size_t at = 0; at < filter->count; at++) {
        struct sock_filter insn = filter->items[at];
        uint32_t operand = BPF_SRC(insn.code) == BPF_X ? m.x : insn.k;
        switch (BPF_CLASS(insn.code)) {
        case BPF_LD:
            m.a = load(&m, insn);
            break;
        case BPF_LDX:
            m.x = load(&m, insn);
            break;
        case BPF_ST:
            m.memory[insn.k % BPF_MEMWORDS] = m.a;
            break;
        case BPF_STX:
            m.memory[insn.k % BPF_MEMWORDS] = m.x;
            break;
        case BPF_ALU:
            m.a = compute(BPF_OP(insn.code), m.a, operand);
            break;
        case BPF_JMP:
            at += jump_distance(insn, m.a, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(insn.code) == BPF_A ? m.a : insn.k;
        default:
            if (BPF_MISCOP(insn.code) == BPF_TAX)
                m.x = m.a;
            else
                m.a = m.x;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

static bool reads_the_pc(const seccomp_filter *filter)
{
    vec_each (insn, filter)
        if (insn->code == (BPF_LD | BPF_W | BPF_ABS) &&
            insn->k - offsetof(struct seccomp_data, instruction_pointer) < sizeof(addr_t))
            return true;
    return false;
}

bool seccomp_allows(const struct seccomp *seccomp, const struct syscall *call)
{
    struct machine machine = {.data = {.nr = (int)call->number, .arch = arch->audit_arch}};
    memcpy(machine.data.args, call->args, sizeof machine.data.args);
    vec_each (filter, &seccomp->filters) {
        uint32_t action = run(filter, machine) & SECCOMP_RET_ACTION_FULL;
        if (reads_the_pc(filter) || (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG))
            return false;
    }
    return !seccomp->is_unknown;
}

bool seccomp_is_installed_by(const struct syscall *call)
{
    if (call->number == SYS_seccomp)
        return (unsigned)call->args[0] <= SECCOMP_SET_MODE_FILTER;
    int option = (int)call->args[0];
    return call->number == SYS_prctl &&
           (option == PR_SET_SECCOMP || option == PR_SET_SYSCALL_USER_DISPATCH);
}
