/* A jump buffer filled on one side of a window's edge is used on the other. The frames that it
 * abandons never return. */
#include "hazard.h"

#include <setjmp.h>

static jmp_buf escape;

OPAQUE static void escape_from(int depth)
{
    hazard_work(10);
    if (depth == 0)
        longjmp(escape, 1);
    if (depth > 0)
        escape_from(depth - 1);
    CHECK(depth < 0);
}

static void leave_and_return(void)
{
    static int rounds;
    volatile int arrivals = 0;
    if (setjmp(escape) == 0) {
        arrivals++;
        escape_from(rounds++ % 20);
    }
    CHECK(arrivals == 1);
}

int main(void)
{
    hazard_must_trace("escape_from");
    hazard_repeat(leave_and_return);
    return hazard_passed();
}
