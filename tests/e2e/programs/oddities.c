/* oddities NAME [PLUGIN...]: does what is awkward for a probe on `probed`, or on a plugin's
 * function, and prints how often that was called. */
#include "check.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    ROUNDS = 5000,
    PAGE = 4096,
};

long probed(long number);
static atomic_bool is_over;

OPAQUE static long descend(long depth)
{
    volatile long below = depth > 0 && depth <= ROUNDS ? probed(depth - 1) : -1;
    return below + 1;
}

OPAQUE long probed(long number)
{
    return descend(number);
}

static int repeat(void *argument)
{
    for (int round = 0; round < ROUNDS; round++)
        CHECK(probed((long)argument) == 0);
    return 0;
}

static long recurse(void)
{
    CHECK(probed(ROUNDS - 1) == ROUNDS - 1);
    return ROUNDS;
}

/* The child has this thread's thread pointer, and is not followed. */
static long share_memory(void)
{
    static _Alignas(16) char stack[1 << 16];
    int status;
    pid_t child = clone(repeat, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    repeat(NULL);
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    return ROUNDS;
}

static void on_fault(int signal)
{
    _exit(signal);
}

/* A fault while its signal is blocked would reset the handler. */
static long unmap_argument(void)
{
    struct sigaction action = {.sa_handler = on_fault};
    sigset_t all;
    sigfillset(&all);
    CHECK(!sigaction(SIGSEGV, &action, NULL) && !sigprocmask(SIG_BLOCK, &all, NULL));
    void *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    repeat(page);
    CHECK(!munmap(page, PAGE));
    repeat(page);
    CHECK(!sigaction(SIGSEGV, NULL, &action) && action.sa_handler == on_fault);
    return 2L * ROUNDS;
}

static void *flip(void *page)
{
    for (int protection = PROT_NONE; !is_over; protection ^= PROT_READ)
        CHECK(!mprotect(page, PAGE, protection));
    return NULL;
}

static long race_for_argument(void)
{
    enum {
        REPEATS = 20
    };
    pthread_t flipper;
    void *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!pthread_create(&flipper, NULL, flip, page));
    for (int i = 0; i < REPEATS; i++)
        repeat(page);
    is_over = true;
    CHECK(!pthread_join(flipper, NULL));
    return (long)REPEATS * ROUNDS;
}

static long reload(char **plugins)
{
    enum {
        LOADS = 12
    };
    for (int load = 0; load < LOADS; load++) {
        void *plugin = dlopen(plugins[load / 2 % 2], RTLD_NOW);
        CHECK(plugin);
        ((unsigned (*)(unsigned))dlsym(plugin, "plugin_apply"))(3);
        CHECK(!dlclose(plugin));
    }
    return LOADS;
}

/* In assembly, where a nop starts the function after it. */
long tight(long number);
long after_tight(long number);

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    printf("rounds: %ld\n", !strcmp(argv[1], "recurse") ? recurse()
                            : !strcmp(argv[1], "share") ? share_memory()
                            : !strcmp(argv[1], "unmap") ? unmap_argument()
                            : !strcmp(argv[1], "race")  ? race_for_argument()
                            : !strcmp(argv[1], "tight") ? after_tight(tight(1))
                                                        : reload(argv + 2));
    return 0;
}
