/* The program replaces itself again and again, from the leader and from another thread by turns,
 * while the one that does not exec is busy. */
#include "cpu.h"

static bool leader_execs;
static char *path;

static void *take_turn(void *is_leader)
{
    while ((bool)is_leader != leader_execs)
        hazard_busy();
    hazard_work(3000);
    CHECK(execl(path, path, leader_execs ? NULL : "leader", (char *)NULL) == 0);
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(cpu_spare_base() == 0 && gettid() == getpid());
    hazard_must_trace("hazard_work");
    if (!hazard_running())
        return hazard_passed();
    path = argv[0];
    leader_execs = argc > 1;
    hazard_thread(take_turn, (void *)false);
    take_turn((void *)true);
}
