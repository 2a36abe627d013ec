/* backtrace() and __builtin_return_address agree on native addresses, in every round. */
#include "hazard.h"

#include <execinfo.h>

enum {
    DEPTH = 12
};

static void *noted[DEPTH];

static void check_backtrace(void)
{
    void *frames[2 * DEPTH];
    int count = backtrace(frames, LENGTH(frames));
    for (int i = 0; i < count; i++)
        CHECK(hazard_is_native((uintptr_t)frames[i]));
    CHECK(memmem(frames, (size_t)count * sizeof(void *), noted, sizeof noted));
}

OPAQUE static void descend(int level)
{
    noted[level] = __builtin_return_address(0);
    hazard_work(5);
    if (level == 0)
        check_backtrace();
    else
        descend(level - 1);
    CHECK(noted[level] == __builtin_return_address(0));
}

static void descend_fully(void)
{
    descend(DEPTH - 1);
}

int main(void)
{
    hazard_must_trace("descend");
    hazard_repeat(descend_fully);
    return hazard_passed();
}
