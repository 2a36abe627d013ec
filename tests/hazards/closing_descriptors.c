/* A thread keeps closing every descriptor and reusing the numbers. If it takes over a number
 * from perch, perch must neither use nor close it. */
#include "hazard.h"

static void close_and_reuse(void)
{
    int ends[2];
    char byte;
    CHECK(close_range(STDERR_FILENO + 1, ~0U, 0) == 0 && pipe(ends) == 0);
    CHECK(write(ends[1], "!", 1) == 1);
    hazard_work(1);
    CHECK(read(ends[0], &byte, 1) == 1 && byte == '!');
}

int main(void)
{
    hazard_may_refuse();
    hazard_spawn(close_and_reuse);
    hazard_repeat(hazard_idle);
    return hazard_passed();
}
