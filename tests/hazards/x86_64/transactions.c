/* Threads add to two counters in a hardware transaction, or else under a lock. On a CPU that has no
 * transactions they get there by way of SIGILL. */
#include "hazard.h"

#include <immintrin.h>
#include <setjmp.h>
#include <stdatomic.h>

static atomic_bool is_locked;
static volatile uint64_t first, second;
static _Thread_local sigjmp_buf no_transactions;

static void on_illegal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    CHECK(hazard_is_native((uintptr_t)info->si_addr));
    siglongjmp(no_transactions, signal);
}

OPAQUE static void add_under_lock(void)
{
    while (atomic_exchange(&is_locked, true))
        sched_yield();
    CHECK(first++ == second++);
    is_locked = false;
}

__attribute__((target("rtm"))) OPAQUE static void add(void)
{
    if (sigsetjmp(no_transactions, 0) || _xbegin() != _XBEGIN_STARTED) {
        add_under_lock();
        return;
    }
    if (is_locked)
        _xabort(1);
    bool are_equal = first++ == second++;
    _xend();
    CHECK(are_equal);
}

static void add_some(void)
{
    for (int i = 0; i < 20; i++)
        add();
    hazard_idle();
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = on_illegal, .sa_flags = SA_SIGINFO | SA_NODEFER};
    CHECK(sigaction(SIGILL, &action, NULL) == 0);
    hazard_spawn(add_some);
    hazard_must_trace("add_under_lock");
    hazard_repeat(add_some);
    return hazard_passed();
}
