/* A filter that kills the process for any call that the program does not make itself. When perch
 * launches the program, the filter arrives in mid-window. */
#include "filter.h"
#include "hazard.h"

int main(void)
{
    static const unsigned allowed[] = {SYS_clock_gettime, SYS_clock_nanosleep, SYS_restart_syscall,
                                       SYS_write, SYS_exit_group};
    hazard_may_refuse();
    filter_install(allowed, LENGTH(allowed), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    hazard_repeat(hazard_idle);
    return hazard_passed();
}
