/* Forked workers that check what their code does. At a line of input, three of them each change
 * theirs in another way. With an argument, the workers may make no pair of sockets. */
#include "plugin.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum worker {
    DOUBLER,
    SQUARER,
    PATCHER,
    BYSTANDER,
    WORKERS
};

static struct {
    _Atomic bool must_change;
    _Atomic bool must_end;
    _Atomic int changed;
} * orders;

enum {
    FUNCTION_SIZE = 32
};

OPAQUE __attribute__((aligned(FUNCTION_SIZE))) static unsigned add_one(unsigned value)
{
    return value + 1;
}

OPAQUE __attribute__((aligned(FUNCTION_SIZE))) static unsigned add_two(unsigned value)
{
    return value + 2;
}

static void patch(void)
{
    const size_t short_function = 8;
    size_t page_size = (size_t)getpagesize();
    char *code = (char *)add_one;
    char *page = code - (uintptr_t)code % page_size;
    CHECK(mprotect(page, page_size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    memcpy(code, (void *)add_two, short_function);
    __builtin___clear_cache(code, code + short_function);
    CHECK(mprotect(page, page_size, PROT_READ | PROT_EXEC) == 0);
}

static void forbid_socketpair(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socketpair, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){LENGTH(filter), filter}) == 0);
}

static void work_until(const _Atomic bool *order, unsigned (*apply)(unsigned), unsigned expected)
{
    while (!*order) {
        CHECK(apply(5) == expected);
        usleep(500);
    }
}

static void work(enum worker worker)
{
    static const unsigned afterwards[WORKERS] = {10, 25, 7, 6};
    unsigned (*apply)(unsigned) = add_one;
    work_until(&orders->must_change, apply, 6);
    if (worker == PATCHER) {
        patch();
    } else if (worker != BYSTANDER) {
        void *library = dlopen(worker == DOUBLER ? "libdoubling.so" : "libsquaring.so", RTLD_NOW);
        CHECK(library);
        apply = (unsigned (*)(unsigned))dlsym(library, "plugin_apply");
    }
    CHECK(apply && apply(5) == afterwards[worker]);
    if (++orders->changed == WORKERS)
        CHECK(dprintf(STDOUT_FILENO, "changed\n") > 0);
    work_until(&orders->must_end, apply, afterwards[worker]);
}

int main(int argc, char **argv)
{
    (void)argv;
    orders = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(orders != MAP_FAILED);
    if (argc > 1)
        forbid_socketpair();
    for (enum worker worker = 0; worker < WORKERS; worker++) {
        if (!fork()) {
            work(worker);
            return 0;
        }
    }
    CHECK(dprintf(STDOUT_FILENO, "ready\n") > 0);
    while (getchar() != EOF)
        orders->must_change = true;
    orders->must_change = orders->must_end = true;
    for (int status; wait(&status) > 0;)
        CHECK(status == 0);
    return 0;
}
