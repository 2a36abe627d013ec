/* filtered harmless|hostile PATH [ARGUMENT...]
 *
 * Runs a program under a seccomp filter that kills it for one call: one that nobody makes, or
 * one that perch cannot do without. */
#include "check.h"
#include "filter.h"

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    unsigned deadly = strcmp(argv[1], "hostile") == 0 ? SYS_memfd_create : SYS_acct;
    filter_install(&deadly, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    CHECK(execv(argv[2], argv + 2) == 0);
}
