/* Far more code than a small cache holds, reached only through a table. For each line of input,
 * every thread calls every function once. */
#include "check.h"

#include <pthread.h>
#include <stdint.h>

enum {
    THREADS = 3
};

/* The digits are octal. */
#define EIGHT(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
#define MANY_1(f, n) EIGHT(f, n##0) EIGHT(f, n##1) EIGHT(f, n##2) EIGHT(f, n##3)
#define MANY_2(f, n) MANY_1(f, n##0) MANY_1(f, n##1) MANY_1(f, n##2) MANY_1(f, n##3)
#define MANY_3(f, n) MANY_2(f, n##0) MANY_2(f, n##1) MANY_2(f, n##2) MANY_2(f, n##3)
#define ALL(f) MANY_3(f, 00) MANY_3(f, 01) MANY_3(f, 02) MANY_3(f, 03)

OPAQUE static uint64_t thicket_mix(uint64_t value)
{
    return value * 6364136223846793005U + 1;
}

/* In a twin the functions start at the same places, but with another instruction. */
#ifdef TWIN
#define PLACED __attribute__((aligned(256), patchable_function_entry(1)))
#else
#define PLACED __attribute__((aligned(256)))
#endif

#define DEFINE(n)                                          \
    OPAQUE PLACED static uint64_t part_##n(uint64_t value) \
    {                                                      \
        for (int i = 0; i < 3; i++)                        \
            if (value >> (40 + i) & 1)                     \
                value = thicket_mix(value) ^ (n);          \
        return thicket_mix(value) + (n);                   \
    }
ALL(DEFINE)

#define NAME(n) part_##n,
static uint64_t (*const volatile parts[])(uint64_t) = {ALL(NAME)};

static void *call_all(void *value)
{
    for (size_t i = 0; i < LENGTH(parts); i++)
        *(uint64_t *)value = parts[i](*(uint64_t *)value);
    return NULL;
}

int main(void)
{
    uint64_t values[THREADS] = {1, 2, 3};
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        pthread_t threads[THREADS];
        for (size_t i = 0; i < THREADS; i++)
            CHECK(pthread_create(&threads[i], NULL, call_all, &values[i]) == 0);
        for (size_t i = 0; i < THREADS; i++)
            CHECK(pthread_join(threads[i], NULL) == 0);
        CHECK(dprintf(STDOUT_FILENO, "%lx\n", values[0] ^ values[1] ^ values[2]) > 0);
    }
    return 0;
}
