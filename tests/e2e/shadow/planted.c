/* A server with busy threads that use the heap. Each line of input is an order: `wait` for
 * memcheck, `overflow`, `stale`, `leak`, or any other word to check that all is well. It answers
 * with the word. */
#include "check.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORKERS = 3,
    PLACES = 512,
};

struct record {
    size_t size;
    unsigned char bytes[];
};

/* Any worker may take any, so blocks go from thread to thread, and outlive an attachment. */
static struct record *_Atomic places[PLACES];
static _Atomic size_t rounds;

static struct record *refill(struct record *record, size_t size, unsigned way)
{
    size_t whole = sizeof *record + size;
    if (way % 4)
        free(record);
    record = way % 4 == 0   ? realloc(record, whole)
             : way % 4 == 1 ? calloc(1, whole)
             : way % 4 == 2 ? aligned_alloc(64, whole)
                            : malloc(whole);
    CHECK(record);
    record->size = size;
    memset(record->bytes, (unsigned char)size, size);
    return record;
}

static void *work(void *start)
{
    for (unsigned seed = *(unsigned *)start;; rounds++) {
        struct record *_Atomic *place = &places[rand_r(&seed) % PLACES];
        struct record *record = atomic_exchange(place, NULL);
        for (size_t i = 0; record && i < record->size; i++)
            CHECK(record->bytes[i] == (unsigned char)record->size);
        size_t size = (size_t)rand_r(&seed) % 300;
        free(atomic_exchange(place, refill(record, size, (unsigned)rand_r(&seed))));
    }
    return NULL;
}

OPAQUE static char *take(size_t size)
{
    char *volatile bytes = malloc(size);
    return bytes;
}

/* memcheck makes the blocks that it follows larger. */
static void wait_for_memcheck(void)
{
    for (size_t size = 0; size < 20 + 32; sched_yield()) {
        char *bytes = take(20);
        size = malloc_usable_size(bytes);
        free(bytes);
    }
}

OPAQUE static void overflow(void)
{
    char *bytes = take(20);
    ((volatile char *)bytes)[20] = 1;
    free(bytes);
}

OPAQUE static void stale(void)
{
    char *volatile bytes = take(40);
    free(bytes);
    (void)((volatile char *)bytes)[30];
}

OPAQUE static void leak(void)
{
    for (int i = 0; i < 100; i++)
        take(777);
}

int main(void)
{
    static unsigned seeds[WORKERS];
    char order[32];
    for (unsigned i = 0; i < WORKERS; i++) {
        seeds[i] = i;
        CHECK(!pthread_create(&(pthread_t){0}, NULL, work, &seeds[i]));
    }
    setlinebuf(stdout);
    for (puts("ready"); fgets(order, sizeof order, stdin); fputs(order, stdout)) {
        for (size_t start = rounds; rounds - start < PLACES;)
            sched_yield();
        if (!strcmp(order, "wait\n"))
            wait_for_memcheck();
        else if (!strcmp(order, "overflow\n"))
            overflow();
        else if (!strcmp(order, "stale\n"))
            stale();
        else if (!strcmp(order, "leak\n"))
            leak();
    }
    return 0;
}
