/* fickle SECONDS: does one thing for long enough that a plan expects it, and then another. Each
 * mood checks its results against a formula, and the last line is the same for any length of run.
 */
#include "check.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum {
    ROUND = 1000,
    MOODS = 4,
};

static _Thread_local jmp_buf escape;
static double seconds;

int redirected(int flag); /* for one thread */

OPAQUE static uint64_t twice(uint64_t number)
{
    return 2 * number;
}

OPAQUE static uint64_t thrice(uint64_t number)
{
    return 3 * number;
}

/* It leaves its usual way in two moods, and in one of them never returns. */
OPAQUE static uint64_t moody(uint64_t number, unsigned mood)
{
    if (mood == 2 && number == ROUND)
        longjmp(escape, 1);
    return mood == 1 ? thrice(number) - number : 2 * number;
}

OPAQUE static uint64_t through_stack(uint64_t number)
{
    volatile uint64_t wide = number << 32 | number;
    volatile uint32_t narrow = (uint32_t)wide;
    uint64_t first = narrow;
    narrow = 0;
    return first + narrow + (wide >> 32);
}

OPAQUE static uint64_t dispatch(unsigned mood, uint64_t number)
{
    static void *const labels[MOODS] = {&&add, &&shift, &&call, &&add};
    goto *labels[mood];
add:
    return number + number;
shift:
    return (number << 2) - twice(number);
call:
    return through_stack(number);
}

OPAQUE static uint64_t caller_of_this(void)
{
    return (uintptr_t)__builtin_return_address(0);
}

OPAQUE static void do_round(unsigned mood)
{
    uint64_t (*volatile function)(uint64_t) = mood % 2 ? thrice : twice;
    volatile uint64_t sum = 0;
    if (!setjmp(escape))
        for (uint64_t i = 1; i <= ROUND; i++) {
            sum += function(i) + dispatch(mood, i) + through_stack(i) + 2 * i;
            CHECK(moody(i, mood) == 2 * i && caller_of_this() - (uintptr_t)do_round < 4096);
        }
    CHECK(sum == (8 + mood % 2) * ROUND * (ROUND + 1) / 2);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *live(void *is_first)
{
    for (double start = now(), time; (time = now() - start) < seconds;)
        for (int rounds = 0; rounds < 10; rounds++) {
            do_round((unsigned)(time * 20) % MOODS);
            for (int i = 0; is_first && i < 100; i++)
                CHECK(redirected(i % 16 == 0) == (i % 16 == 0));
        }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t other;
    CHECK(argc == 2);
    seconds = strtod(argv[1], NULL);
    CHECK(pthread_create(&other, NULL, live, NULL) == 0);
    live(&other);
    CHECK(pthread_join(other, NULL) == 0);
    puts("done");
    return 0;
}
