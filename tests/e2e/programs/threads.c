/* Threads that run the same code at once, each on a path of its own. */
#include "check.h"

#include <pthread.h>
#include <stdint.h>

enum {
    THREADS = 4
};

static pthread_barrier_t all_started;

OPAQUE static uintptr_t halve(uintptr_t number)
{
    return number / 2;
}

OPAQUE static uintptr_t triple(uintptr_t number)
{
    return 3 * number + 1;
}

/* Only this function's path is the same in every run. It counts Collatz steps. */
OPAQUE static uintptr_t worker(uintptr_t number)
{
    static uintptr_t (*const volatile rules[])(uintptr_t) = {halve, triple};
    uintptr_t steps = 0;
    for (; number != 1; steps++)
        number = rules[number % 2](number);
    return steps;
}

static void *start(void *number)
{
    pthread_barrier_wait(&all_started);
    *(uintptr_t *)number = worker(*(uintptr_t *)number);
    return NULL;
}

int main(void)
{
    static const uintptr_t steps[THREADS] = {111, 178, 261, 350};
    uintptr_t numbers[THREADS] = {27, 871, 6171, 77031};
    pthread_t threads[THREADS];
    CHECK(pthread_barrier_init(&all_started, NULL, THREADS) == 0);
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, start, &numbers[i]) == 0);
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0 && numbers[i] == steps[i]);
    return 0;
}
