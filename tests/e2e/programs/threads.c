/* Threads that run the same code at once, each on a path of its own. */
#include "collatz.h"

#include <pthread.h>

enum {
    THREADS = 4
};

static pthread_barrier_t all_started;

static void *start(void *number)
{
    pthread_barrier_wait(&all_started);
    *(uintptr_t *)number = collatz_steps(*(uintptr_t *)number);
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
