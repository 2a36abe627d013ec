/* Several threads fork at once, their children fork too, and some are killed at birth. Each
 * parent hears of its child's end, and of no stop. */
#include "hazard.h"

#include <sys/wait.h>

OPAQUE static void beget(int generations)
{
    pid_t child = fork();
    if (child == 0) {
        hazard_work(1);
        if (generations > 1)
            beget(generations - 1);
        _exit(generations);
    }
    hazard_reap(child, generations);
}

static void beget_dynasty(void)
{
    beget(3);
}

static void kill_at_birth(void)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        for (;;)
            hazard_idle();
    CHECK(child > 0 && kill(child, SIGKILL) == 0 && waitpid(child, &status, WUNTRACED) == child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

int main(void)
{
    hazard_must_trace("beget");
    hazard_spawn(beget_dynasty);
    hazard_spawn(kill_at_birth);
    hazard_repeat(beget_dynasty);
    return hazard_passed();
}
