/* A handler sees the exact native context of a fault, also of one just after a branch, and the
 * thread resumes with every register as the handler rewrote it. */
#include "cpu.h"

enum {
    FILLED_REGISTERS = 30,
    ZERO_AND_CARRY = 6 << 28,
};

#define FILLING(number) (0xffff000000000000 + ((number) + 1) * UINT64_C(0x41))

#define DECLARE(name)   \
    extern char name[]; \
    void provoke_##name(void)

DECLARE(load);
DECLARE(store);
DECLARE(jump_to_data);
DECLARE(call_to_data);
DECLARE(return_to_data);
DECLARE(odd_jump);
DECLARE(invalid);
DECLARE(unallocated);
DECLARE(breakpoint);
extern char read_only[], resume[];

struct fault {
    void (*provoke)(void);
    int signal;
    char *pc;
    uintptr_t address;
    char *link;
};

static const struct fault *volatile expected;

static void on_fault(int signal, siginfo_t *info, void *context)
{
    mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;
    CHECK(expected && signal == expected->signal && (uintptr_t)info->si_addr == expected->address);
    CHECK(state->pc == (uintptr_t)expected->pc && state->regs[30] == (uintptr_t)expected->link);
    CHECK(state->pstate >> 28 << 28 == ZERO_AND_CARRY);
    for (size_t i = 0; i < FILLED_REGISTERS; i++)
        CHECK(state->regs[i]++ == FILLING(i));
    state->pc = (uintptr_t)resume;
    expected = NULL;
}

static void provoke_all(void)
{
    uintptr_t data = (uintptr_t)read_only;
    const struct fault faults[] = {
        {provoke_load, SIGSEGV, load, FILLING(18), resume},
        {provoke_store, SIGSEGV, store, data, read_only},
        {provoke_jump_to_data, SIGSEGV, read_only, data, read_only},
        {provoke_call_to_data, SIGSEGV, read_only, data, call_to_data + 4},
        {provoke_return_to_data, SIGSEGV, read_only, data, read_only},
        {provoke_odd_jump, SIGBUS, resume + 2, (uintptr_t)resume + 2, resume + 2},
        {provoke_invalid, SIGILL, invalid, (uintptr_t)invalid, resume},
        {provoke_unallocated, SIGILL, unallocated, (uintptr_t)unallocated, resume},
        {provoke_breakpoint, SIGTRAP, breakpoint, (uintptr_t)breakpoint, resume},
    };
    for (size_t i = 0; i < LENGTH(faults); i++) {
        expected = &faults[i];
        faults[i].provoke();
        CHECK(!expected);
    }
}

int main(void)
{
    static const int signals[] = {SIGSEGV, SIGILL, SIGBUS, SIGTRAP};
    for (size_t i = 0; i < LENGTH(signals); i++)
        hazard_handle(signals[i], on_fault, 0);
    hazard_must_trace("on_fault");
    hazard_repeat(provoke_all);
    return hazard_passed();
}
