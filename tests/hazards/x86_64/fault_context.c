/* A handler sees the exact native context of a fault, also of one in the middle of a branch, and
 * the thread resumes with every register as the handler rewrote it. */
#include "cpu.h"

enum {
    STACK_SIZE = 1 << 16,
    CARRY = 1,
};

/* The order of fill_registers, which gives the nth of them the value n * 0x1001. */
static const int registers[] = {REG_RAX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
                                REG_R8,  REG_R9,  REG_R10, REG_R11, REG_RBX,
                                REG_RBP, REG_R12, REG_R13, REG_R14, REG_R15};
#define IN_RAX ((char *)0x1001)
#define IN_RCX ((char *)0x2002)
#define IN_R10 ((char *)0x8008)
#define IN_R11 ((char *)0x9009)

#define DECLARE(name)   \
    extern char name[]; \
    void provoke_##name(char *stack)

DECLARE(load);
DECLARE(store);
DECLARE(jump_load);
DECLARE(call_load);
DECLARE(call_push);
DECLARE(indirect_call_push);
DECLARE(return_load);
DECLARE(wild_jump);
DECLARE(jump_to_data);
DECLARE(invalid);
DECLARE(division);
DECLARE(breakpoint);
extern char read_only[], resume[];
greg_t home_stack;

struct fault {
    void (*provoke)(char *stack);
    char *stack;
    int signal;
    char *pc;
    char *address;
};

static const struct fault *volatile expected;
static char *stack_bottom;

static void on_fault(int signal, siginfo_t *info, void *context)
{
    greg_t *state = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK(expected && signal == expected->signal && info->si_addr == expected->address);
    CHECK(state[REG_RIP] == (greg_t)expected->pc && state[REG_RSP] == (greg_t)expected->stack);
    CHECK(state[REG_EFL] & CARRY);
    for (size_t i = 0; i < LENGTH(registers); i++)
        CHECK(state[registers[i]]++ == (greg_t)(i + 1) * 0x1001);
    state[REG_RIP] = (greg_t)resume;
    state[REG_RSP] = home_stack;
    expected = NULL;
}

static void provoke_all(void)
{
    char *roomy = stack_bottom + STACK_SIZE / 2, *full = stack_bottom, *guard = stack_bottom - 8;
    const struct fault faults[] = {
        {provoke_load, roomy, SIGSEGV, load, IN_R11},
        {provoke_store, roomy, SIGSEGV, store, read_only},
        {provoke_jump_load, roomy, SIGSEGV, jump_load, IN_R10},
        {provoke_call_load, roomy, SIGSEGV, call_load, IN_RCX},
        {provoke_call_push, full, SIGSEGV, call_push, guard},
        {provoke_indirect_call_push, full, SIGSEGV, indirect_call_push, guard},
        {provoke_return_load, guard, SIGSEGV, return_load, guard},
        {provoke_wild_jump, roomy, SIGSEGV, IN_RAX, IN_RAX},
        {provoke_jump_to_data, roomy, SIGSEGV, read_only, read_only},
        {provoke_invalid, roomy, SIGILL, invalid, invalid},
        {provoke_division, roomy, SIGFPE, division, division},
        {provoke_breakpoint, roomy, SIGTRAP, breakpoint + 1, NULL},
    };
    for (size_t i = 0; i < LENGTH(faults); i++) {
        expected = &faults[i];
        faults[i].provoke(faults[i].stack);
        CHECK(!expected);
    }
}

int main(void)
{
    stack_bottom = hazard_map_guarded(STACK_SIZE);
    stack_t alternate = {.ss_sp = hazard_map_guarded(STACK_SIZE), .ss_size = STACK_SIZE};
    CHECK(sigaltstack(&alternate, NULL) == 0);
    static const int signals[] = {SIGSEGV, SIGILL, SIGFPE, SIGTRAP};
    for (size_t i = 0; i < LENGTH(signals); i++)
        hazard_handle(signals[i], on_fault, SA_ONSTACK);
    hazard_must_trace("on_fault");
    hazard_repeat(provoke_all);
    return hazard_passed();
}
