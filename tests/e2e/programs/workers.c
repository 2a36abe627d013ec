/* workers alike|plugins|patch|filtered: forked workers that start with the same code.
 * They wait for the end of the input, do what the argument says, and then take a path each.
 * workers alone WORKER ROUNDS: just that worker's path, so many times. */
#include "collatz.h"
#include "filter.h"
#include "plugin.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    WORKERS = 3,
    ORIGINAL = 0x1badcafe
};

static struct {
    pthread_barrier_t barrier;
    void *plugins[2];
} * shared;

static void meet(void)
{
    pthread_barrier_wait(&shared->barrier);
}

static void load_plugin(size_t worker)
{
    unsigned (*apply)(unsigned) = NULL;
    for (size_t turn = 0; turn < LENGTH(shared->plugins); turn++) {
        if (turn == worker) {
            void *library = dlopen(worker ? "libsquaring.so" : "libdoubling.so", RTLD_NOW);
            Dl_info place;
            CHECK(library);
            apply = (unsigned (*)(unsigned))dlsym(library, "plugin_apply");
            CHECK(apply && dladdr((void *)apply, &place));
            shared->plugins[worker] = place.dli_fbase;
        }
        CHECK(!apply || apply(5) == (worker ? 25 : 10));
        meet();
    }
    CHECK(shared->plugins[0] == shared->plugins[1]);
}

OPAQUE static unsigned constant(void)
{
    return ORIGINAL;
}

static void set_constant(unsigned value)
{
    const unsigned original = ORIGINAL;
    char *place = memmem((void *)constant, 32, &original, sizeof original);
    CHECK(place);
    size_t offset = (uintptr_t)place % (uintptr_t)getpagesize();
    CHECK(mprotect(place - offset, offset + sizeof value, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    memcpy(place, &value, sizeof value);
    CHECK(mprotect(place - offset, offset + sizeof value, PROT_READ | PROT_EXEC) == 0);
}

/* Two patch the same page, so that their mappings are equal and their code is not. */
static void patch_text(unsigned worker)
{
    CHECK(constant() == ORIGINAL);
    meet();
    if (worker)
        set_constant(ORIGINAL + worker);
    meet();
    CHECK(constant() == ORIGINAL + worker);
    meet();
}

OPAQUE static void take_path(size_t worker)
{
    static const uintptr_t numbers[WORKERS] = {27, 871, 6171};
    static const uintptr_t steps[WORKERS] = {111, 178, 261};
    CHECK(worker < WORKERS && collatz_steps(numbers[worker]) == steps[worker]);
}

static void work(const char *mode, unsigned worker)
{
    char byte;
    meet();
    CHECK(worker || write(STDOUT_FILENO, "ready\n", 6) == 6);
    CHECK(read(STDIN_FILENO, &byte, 1) == 0);
    if (!strcmp(mode, "plugins"))
        load_plugin(worker);
    if (!strcmp(mode, "patch"))
        patch_text(worker);
    take_path(worker);
}

int main(int argc, char **argv)
{
    if (argc == 4) {
        size_t worker = strtoul(argv[2], NULL, 10);
        for (size_t left = strtoul(argv[3], NULL, 10); left; left--)
            take_path(worker);
        return 0;
    }
    pthread_barrierattr_t attributes;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(argc == 2 && shared != MAP_FAILED && pthread_barrierattr_init(&attributes) == 0);
    CHECK(pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED) == 0);
    CHECK(pthread_barrier_init(&shared->barrier, &attributes, WORKERS) == 0);
    if (!strcmp(argv[1], "filtered"))
        filter_install((unsigned[]){SYS_socketpair}, 1, SECCOMP_RET_KILL_PROCESS,
                       SECCOMP_RET_ALLOW);
    for (unsigned worker = 0; worker < WORKERS; worker++) {
        pid_t pid = fork();
        CHECK(pid >= 0);
        if (!pid) {
            work(argv[1], worker);
            _exit(0);
        }
    }
    for (int i = 0, status; i < WORKERS; i++)
        CHECK(wait(&status) > 0 && status == 0);
    return 0;
}
