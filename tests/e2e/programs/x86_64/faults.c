/* Faults whose handler moves the thread on, some of them in the middle of a branch. */
#include "check.h"

#include <signal.h>
#include <ucontext.h>

/* Runs an instruction that faults, with rcx null. The handler resumes at the address in rdx. */
#define SURVIVE(instruction, signal)                                                       \
    do {                                                                                   \
        caught = 0;                                                                        \
        __asm__ volatile("lea 1f(%%rip), %%rdx; xor %%ecx, %%ecx;" instruction "; hlt; 1:" \
                         :                                                                 \
                         :                                                                 \
                         : "rax", "rcx", "rdx", "cc", "memory");                           \
        CHECK(caught == (signal));                                                         \
    } while (0)

static volatile sig_atomic_t caught;

static void resume_at_rdx(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_RIP] = registers[REG_RDX];
    caught = info->si_signo == signal ? signal : -1;
}

int main(void)
{
    /* Single-stepping with SIGTRAP blocked would reset its handler. */
    struct sigaction action = {.sa_sigaction = resume_at_rdx, .sa_flags = SA_SIGINFO | SA_NODEFER};
    static const int signals[] = {SIGSEGV, SIGILL, SIGFPE, SIGTRAP};
    for (size_t i = 0; i < LENGTH(signals); i++)
        CHECK(sigaction(signals[i], &action, NULL) == 0);

    for (int round = 0; round < 3; round++) {
        SURVIVE("mov (%%rcx), %%rax", SIGSEGV);
        SURVIVE("call *(%%rcx)", SIGSEGV);
        SURVIVE("jmp *(%%rcx)", SIGSEGV);
        SURVIVE("ud2", SIGILL);
        SURVIVE("div %%rcx", SIGFPE);
        SURVIVE("int3", SIGTRAP);
    }
    return 0;
}
