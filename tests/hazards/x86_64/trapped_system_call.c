/* A SIGSYS handler sees the native address of a system call, and supplies its result. */
#include "cpu.h"
#include "filter.h"

enum {
    EMULATED_RESULT = 4242
};

extern char after_call[];

static void on_trap(int signal, siginfo_t *info, void *context)
{
    greg_t *state = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK(signal == SIGSYS && info->si_syscall == SYS_getppid && info->si_call_addr == after_call);
    CHECK(state[REG_RIP] == (greg_t)after_call && state[REG_RCX] == (greg_t)after_call);
    state[REG_RAX] = EMULATED_RESULT;
}

OPAQUE static void make_call(void)
{
    long result = SYS_getppid;
    __asm__ volatile("syscall; after_call:" : "+a"(result) : : "rcx", "r11", "memory");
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
