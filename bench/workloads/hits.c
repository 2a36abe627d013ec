/* hits loop COUNT: calls `hit` so often. hits first: calls each of many functions once, and later
 * often. Either prints the nanoseconds of this thread that a call takes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define OPAQUE __attribute__((noinline, noipa, aligned(64)))
#define FUNCTION(name)                        \
    long name(long number, long other);       \
    OPAQUE long name(long number, long other) \
    {                                         \
        __asm__ volatile("" : : : "memory");  \
        return number * 3 + other;            \
    }
#define ADDRESS(name) name,
#define FOUR(X, stem) X(stem##0) X(stem##1) X(stem##2) X(stem##3)
#define SIXTEEN(X, stem) FOUR(X, stem##0) FOUR(X, stem##1) FOUR(X, stem##2) FOUR(X, stem##3)
#define MANY(X, stem) \
    SIXTEEN(X, stem##0) SIXTEEN(X, stem##1) SIXTEEN(X, stem##2) SIXTEEN(X, stem##3)
#define ALL(X) MANY(X, once_0) MANY(X, once_1) MANY(X, once_2) MANY(X, once_3)

FUNCTION(hit)
ALL(FUNCTION)

static long (*const functions[])(long, long) = {ALL(ADDRESS)};

enum {
    FUNCTIONS = sizeof functions / sizeof *functions
};

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double loop(long (*function)(long, long), long count)
{
    double start = now(CLOCK_THREAD_CPUTIME_ID);
    for (long i = 0; i < count; i++)
        function(i, i % 8);
    return (now(CLOCK_THREAD_CPUTIME_ID) - start) / (double)count;
}

/* By the wall clock, so that any wait for the tracer counts. */
static double each_once(void)
{
    now(CLOCK_MONOTONIC);
    double start = now(CLOCK_MONOTONIC);
    for (size_t i = 0; i < FUNCTIONS; i++)
        functions[i](0, 0);
    return (now(CLOCK_MONOTONIC) - start) / FUNCTIONS;
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "loop")) {
        loop(hit, 1000);
        printf("ns: %f\n", loop(hit, strtol(argv[2], NULL, 10)));
        return 0;
    }
    printf("ns: %f\n", each_once());
    nanosleep(&(struct timespec){.tv_nsec = 400000000}, NULL);
    printf("ns: %f\n", loop(functions[0], 30000000));
    return 0;
}
