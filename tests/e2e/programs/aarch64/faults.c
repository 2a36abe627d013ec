/* Faults whose handler moves the thread on. */
#include "check.h"

#include <signal.h>
#include <ucontext.h>

/* Runs an instruction that faults, with x16 null. The handler resumes at the address in x2. */
#define SURVIVE(instruction, signal)                                         \
    do {                                                                     \
        caught = 0;                                                          \
        __asm__ volatile("adr x2, 1f; mov x16, 0;" instruction "; udf 1; 1:" \
                         :                                                   \
                         :                                                   \
                         : "x2", "x16", "x18", "cc", "memory");              \
        CHECK(caught == (signal));                                           \
    } while (0)

static volatile sig_atomic_t caught;

static void resume_at_x2(int signal, siginfo_t *info, void *context)
{
    mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;
    state->pc = state->regs[2];
    caught = info->si_signo == signal ? signal : -1;
}

int main(void)
{
    /* Single-stepping with SIGTRAP blocked would reset its handler. */
    struct sigaction action = {.sa_sigaction = resume_at_x2, .sa_flags = SA_SIGINFO | SA_NODEFER};
    static const int signals[] = {SIGSEGV, SIGILL, SIGTRAP};
    for (size_t i = 0; i < LENGTH(signals); i++)
        CHECK(sigaction(signals[i], &action, NULL) == 0);

    for (int round = 0; round < 3; round++) {
        SURVIVE("ldr x18, [x16]", SIGSEGV);
        SURVIVE("str x18, [x16], 8", SIGSEGV);
        SURVIVE("udf 0", SIGILL);
        SURVIVE("brk 0", SIGTRAP);
    }
    return 0;
}
