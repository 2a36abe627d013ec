/* A filter like a container's, which fails the calls that it does not like. */
#include "filter.h"
#include "hazard.h"

static void meet_filter(void)
{
    hazard_busy();
    CHECK(syscall(SYS_getppid) == -1 && errno == EPERM);
}

int main(void)
{
    static const unsigned denied[] = {SYS_getppid,         SYS_bpf,        SYS_mount,
                                      SYS_ptrace,          SYS_unshare,    SYS_clone3,
                                      SYS_perf_event_open, SYS_userfaultfd};
    hazard_may_refuse();
    filter_install(denied, LENGTH(denied), SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
    hazard_repeat(meet_filter);
    return hazard_passed();
}
