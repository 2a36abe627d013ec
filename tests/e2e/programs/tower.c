/* tower [COUNT]: a call tree that is known beforehand, with no frame pointers. With a count it
 * takes that many rounds, and naps. Without, three threads work until standard input ends: one far
 * down, one below the C library, and one in a signal handler. */
#include "check.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

enum {
    FLOORS = 40,
    BRICKS = 100,
    NAPS = 10,
};

static atomic_bool is_over;
static atomic_uint work_done;
static _Thread_local volatile unsigned sink;

static inline __attribute__((always_inline)) void mix(unsigned number)
{
    for (unsigned bits = number | 1; bits; bits /= 2)
        sink += bits;
}

OPAQUE static void brick(unsigned number)
{
    mix(number);
}

OPAQUE static void wall(void)
{
    for (unsigned number = 0; number < BRICKS; number++)
        brick(number);
    sink++;
}

OPAQUE static void toil(void)
{
    work_done++;
    for (unsigned walls = 1; !is_over; walls++) {
        wall();
        if (walls % 50 == 0)
            usleep(1000);
    }
}

OPAQUE static void climb(unsigned floors)
{
    if (floors)
        climb(floors - 1);
    else
        toil();
    sink++;
}

OPAQUE static void *climber(void *unused)
{
    prctl(PR_SET_NAME, "climber");
    climb(FLOORS - 1);
    return unused;
}

OPAQUE static int compare(const void *left, const void *right)
{
    toil();
    return *(const char *)left - *(const char *)right;
}

OPAQUE static void *sorter(void *unused)
{
    char letters[] = {'b', 'a'};
    prctl(PR_SET_NAME, "sorter");
    qsort(letters, sizeof letters, 1, compare);
    return unused;
}

OPAQUE static void on_signal(int signal)
{
    toil();
    sink += (unsigned)signal;
}

OPAQUE static void *raiser(void *unused)
{
    prctl(PR_SET_NAME, "raiser");
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL) == 0);
    raise(SIGUSR1);
    return unused;
}

OPAQUE static void serve(void)
{
    void *(*const starts[])(void *) = {climber, sorter, raiser};
    pthread_t threads[LENGTH(starts)];
    for (size_t i = 0; i < LENGTH(starts); i++)
        CHECK(pthread_create(&threads[i], NULL, starts[i], NULL) == 0);
    while (work_done < LENGTH(starts))
        usleep(1000);
    CHECK(puts("ready") >= 0 && fflush(stdout) == 0);
    while (getchar() != EOF)
        continue;
    is_over = true;
    for (size_t i = 0; i < LENGTH(starts); i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

OPAQUE static void nap(long milliseconds)
{
    CHECK(nanosleep(&(struct timespec){0, milliseconds * 1000000}, NULL) == 0);
}

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Prints how many nanoseconds each nap took by the program's own clock. */
OPAQUE static void build(long rounds)
{
    while (rounds--)
        wall();
    for (long i = 1; i <= NAPS; i++) {
        long start = now();
        nap(2 * i);
        printf("%ld\n", now() - start);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        build(strtol(argv[1], NULL, 10));
    else
        serve();
    return 0;
}
