/* family [NUMBER]
 *
 * Counts the number's Collatz steps. Without one, it makes a child in each way, which does so for
 * a number of its own, and prints "PID NUMBER forked" or "PID NUMBER executed" for each. */
#include "collatz.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

static char *self;

static int count(const char *number)
{
    return collatz_steps(strtoul(number, NULL, 10)) == 0;
}

static void reap(pid_t child, const char *number, const char *how)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    CHECK(dprintf(STDOUT_FILENO, "%d %s %s\n", child, number, how) > 0);
}

static void by_fork(char *number, char *number_of_grandchild)
{
    pid_t child = fork();
    if (child == 0) {
        if (number_of_grandchild)
            by_fork(number_of_grandchild, NULL);
        _exit(count(number));
    }
    reap(child, number, "forked");
}

static void by_fork_and_exec(char *number)
{
    pid_t child = fork();
    if (child == 0)
        CHECK(execl(self, self, number, (char *)NULL) == 0);
    reap(child, number, "executed");
}

static void by_vfork(char *number)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): under test
    if (child == 0) {
        execl(self, self, number, (char *)NULL);
        _exit(1);
    }
    reap(child, number, "executed");
}

static void by_posix_spawn(char *number)
{
    pid_t child;
    CHECK(posix_spawn(&child, self, NULL, NULL, (char *[]){self, number, NULL}, environ) == 0);
    reap(child, number, "executed");
}

int main(int argc, char **argv)
{
    self = argv[0];
    if (argc > 1)
        return count(argv[1]);

    /* The children inherit code that has been translated already. */
    CHECK(count("7") == 0);
    by_fork("27", "97");
    by_fork_and_exec("871");
    by_vfork("6171");
    by_posix_spawn("77031");
    return 0;
}
