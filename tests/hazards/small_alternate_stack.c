/* A handler has just enough stack, and runs long enough for windows to open and close in it.
 * The frame that it returns through holds a native address throughout. */
#include "cpu.h"

#include <sys/time.h>

enum {
    ROOMY = 1 << 16,
    HANDLER_NEEDS = 320, /* below its own frame */
};

static volatile sig_atomic_t handled;
static char *volatile handler_frame;

static void on_timer(int signal, siginfo_t *info, void *context)
{
    handler_frame = __builtin_frame_address(0);
    uintptr_t interrupted = cpu_context_pc(context);
    CHECK(info->si_signo == signal && hazard_is_native(interrupted));
    hazard_work(1000);
    CHECK(cpu_context_pc(context) == interrupted);
    CHECK(hazard_is_native((uintptr_t)__builtin_return_address(0)));
    handled = true;
}

static void work_until_handled(void)
{
    handled = false;
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 3000}, NULL) == 0);
    while (!handled)
        hazard_work(1);
}

/* Returns the top. */
static char *use_stack(size_t size)
{
    stack_t stack = {.ss_sp = hazard_map_guarded(size), .ss_size = size};
    CHECK(sigaltstack(&stack, NULL) == 0);
    return (char *)stack.ss_sp + size;
}

int main(void)
{
    hazard_handle(SIGALRM, on_timer, SA_ONSTACK);
    char *top = use_stack(ROOMY);
    work_until_handled();

    /* The kernel aligns its frame to 64 bytes, and takes no stack under 2 KiB. */
    size_t needed = ((size_t)(top - handler_frame) + HANDLER_NEEDS + 63) / 64 * 64;
    use_stack(needed < 2048 ? 2048 : needed);
    hazard_must_trace("on_timer");
    hazard_repeat(work_until_handled);
    return hazard_passed();
}
