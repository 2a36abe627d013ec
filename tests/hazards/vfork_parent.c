/* The leader waits in vfork for the whole run, where ptrace cannot stop it. */
#include "hazard.h"

static int gate[2];

static void *run_and_release(void *unused)
{
    hazard_repeat(hazard_idle);
    CHECK(write(gate[1], "!", 1) == 1);
    return unused;
}

int main(void)
{
    CHECK(pipe(gate) == 0);
    hazard_must_trace("hazard_work");
    pthread_t runner = hazard_thread(run_and_release, NULL);
    pid_t child = vfork();
    if (child == 0) {
        char byte;
        _exit(read(gate[0], &byte, 1) == 1 ? 7 : 1);
    }
    hazard_reap(child, 7);
    hazard_join(runner);
    return hazard_passed();
}
