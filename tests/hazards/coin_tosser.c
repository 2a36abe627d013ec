/* Branches at random, so that its trace is large and does not compress. A second thread sleeps
 * through windows, so that it depends on perch when it wakes. */
#include "hazard.h"

enum {
    TOSSES = 10000,
    NAP_MICROSECONDS = 20000,
};

static volatile unsigned heads, tails;

OPAQUE static void count_heads(void)
{
    heads++;
}

OPAQUE static void count_tails(void)
{
    tails++;
}

static void toss_coins(void)
{
    static void (*const sides[])(void) = {count_heads, count_tails};
    static uint64_t state;
    for (unsigned i = 0; i < TOSSES; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        sides[state >> 63]();
    }
}

static void nap(void)
{
    hazard_sleep(NAP_MICROSECONDS);
}

int main(void)
{
    hazard_spawn(nap);
    hazard_repeat(toss_coins);
    return hazard_passed();
}
