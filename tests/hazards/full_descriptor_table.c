/* No descriptor is free, and none is made free. */
#include "hazard.h"

#include <fcntl.h>
#include <sys/resource.h>

enum {
    LIMIT = 16
};

static void check_table(void)
{
    hazard_busy();
    for (int descriptor = 0; descriptor < LIMIT; descriptor++)
        CHECK(fcntl(descriptor, F_GETFD) >= 0);
}

int main(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}) == 0);
    while (dup(STDERR_FILENO) >= 0)
        continue;
    hazard_may_refuse();
    hazard_repeat(check_table);
    CHECK(dup(STDERR_FILENO) == -1 && errno == EMFILE);
    return hazard_passed();
}
