/* Threads that stay in read, futex and wait4 for the whole run hold up neither attach nor
 * detach, and each call ends once, when it is released. */
#include "hazard.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>

static int gate[2];
static atomic_uint released;
static pid_t child;

static void *in_read(void *unused)
{
    char byte;
    CHECK(read(gate[0], &byte, 1) == 0 && released);
    return unused;
}

static void *in_futex(void *unused)
{
    long result = syscall(SYS_futex, &released, FUTEX_WAIT_PRIVATE, 0, NULL);
    CHECK((result == 0 || errno == EAGAIN) && released);
    return unused;
}

static void *in_wait4(void *unused)
{
    hazard_reap(child, 7);
    CHECK(released);
    return unused;
}

int main(void)
{
    CHECK(pipe(gate) == 0);
    if ((child = fork()) == 0) {
        char byte;
        CHECK(close(gate[1]) == 0 && read(gate[0], &byte, 1) == 0);
        _exit(7);
    }
    pthread_t blocked[] = {hazard_thread(in_read, NULL), hazard_thread(in_futex, NULL),
                           hazard_thread(in_wait4, NULL)};
    hazard_repeat(hazard_idle);

    released = true;
    CHECK(syscall(SYS_futex, &released, FUTEX_WAKE_PRIVATE, 1) >= 0 && close(gate[1]) == 0);
    for (size_t i = 0; i < LENGTH(blocked); i++)
        hazard_join(blocked[i]);
    return hazard_passed();
}
