/* Lowers its address space limit to what is ample natively, and then needs memory. */
#include "check.h"

#include <stdlib.h>
#include <sys/resource.h>

enum {
    LIMIT = 1 << 30,
    NEEDED = 1 << 20,
    ALLOCATIONS = 100,
    PAUSE_MICROSECONDS = 1000,
};

OPAQUE static void allocate_under_limit(void)
{
    void *volatile memory = malloc(NEEDED);
    CHECK(memory);
    free(memory);
}

int main(void)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){LIMIT, LIMIT}) == 0);
    for (int i = 0; i < ALLOCATIONS; i++) {
        allocate_under_limit();
        usleep(PAUSE_MICROSECONDS);
    }
    return 0;
}
