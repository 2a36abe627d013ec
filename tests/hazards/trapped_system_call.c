/* A SIGSYS handler sees the native address of a system call, and supplies its result. */
#include "cpu.h"
#include "filter.h"

enum {
    EMULATED_RESULT = 4242
};

extern char after_call[];

static void on_trap(int signal, siginfo_t *info, void *context)
{
    CHECK(signal == SIGSYS && info->si_syscall == SYS_getppid && info->si_call_addr == after_call);
    CHECK(cpu_context_pc(context) == (uintptr_t)after_call);
    CHECK(cpu_finish_call(context, SYS_getppid, EMULATED_RESULT));
}

OPAQUE static void make_call(void)
{
    long result = CPU_SYSTEM_CALL(SYS_getppid, "after_call");
    CHECK(result == EMULATED_RESULT);
    hazard_work(10);
}

int main(void)
{
    hazard_handle(SIGSYS, on_trap, 0);
    hazard_may_refuse();
    filter_install((unsigned[]){SYS_getppid}, 1, SECCOMP_RET_TRAP, SECCOMP_RET_ALLOW);
    hazard_repeat(make_call);
    return hazard_passed();
}
