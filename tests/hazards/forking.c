/* Children made in every way are followed, or else wholly native. One that wrote to its parent's
 * ring would spoil the parent's trace. */
#include "cpu.h"
#include "self.h"

#include <linux/sched.h>
#include <sched.h>
#include <spawn.h>

enum {
    CHILD_PASSED = 7
};

static int in_shared_memory(void *unused)
{
    (void)unused;
    hazard_work(20);
    CHECK(cpu_spare_base() == 0);
    return CHILD_PASSED;
}

OPAQUE static int in_own_memory(void)
{
    if (!hazard_children_are_followed()) {
        CHECK(self_is_untraced());
        CHECK(!self_has_cache());
    }
    return in_shared_memory(NULL);
}

static void after_fork(pid_t child)
{
    if (child == 0)
        _exit(in_own_memory());
    hazard_reap(child, CHILD_PASSED);
}

OPAQUE static void by_vfork(void)
{
    pid_t child = vfork();
    if (child == 0)
        _exit(in_shared_memory(NULL));
    hazard_reap(child, CHILD_PASSED);
}

OPAQUE static void by_posix_spawn(void)
{
    pid_t child;
    char *arguments[] = {"forking", "child", NULL};
    CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ) == 0);
    hazard_reap(child, CHILD_PASSED);
}

OPAQUE static void by_clone_vm(void)
{
    static _Alignas(16) char stack[1 << 16];
    pid_t child = clone(in_shared_memory, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    hazard_work(20);
    hazard_reap(child, CHILD_PASSED);
}

OPAQUE static void after_failed_clone3(void)
{
    struct clone_args impossible = {.flags = CLONE_THREAD};
    CHECK(syscall(SYS_clone3, &impossible, sizeof impossible) == -1);
    CHECK(errno == EINVAL || errno == ENOSYS);
}

static void make_children(void)
{
    after_fork(fork());
    after_fork((pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL));
    by_vfork();
    by_posix_spawn();
    by_clone_vm();
    after_failed_clone3();
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "child") == 0)
        return in_own_memory();
    hazard_must_trace("by_vfork");
    hazard_must_trace("after_failed_clone3");
    if (hazard_children_are_followed())
        hazard_must_trace("in_own_memory");
    hazard_repeat(make_children);
    return hazard_passed();
}
