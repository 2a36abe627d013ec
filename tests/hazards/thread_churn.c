/* Threads are born and die all the time, some as children of others. None is missed. */
#include "cpu.h"

#include <stdatomic.h>

static atomic_uint born;

static void *short_life(void *generations)
{
    born++;
    CHECK(cpu_spare_base() == 0);
    hazard_work(10);
    if (generations)
        hazard_join(hazard_thread(short_life, (void *)((uintptr_t)generations - 1)));
    return NULL;
}

static void breed(void)
{
    pthread_t threads[3];
    for (uintptr_t i = 0; i < LENGTH(threads); i++)
        threads[i] = hazard_thread(short_life, (void *)i);
    for (size_t i = 0; i < LENGTH(threads); i++)
        hazard_join(threads[i]);
}

int main(void)
{
    hazard_must_trace("short_life");
    hazard_spawn(breed);
    hazard_repeat(breed);
    hazard_must_trace_threads(2 + born);
    return hazard_passed();
}
