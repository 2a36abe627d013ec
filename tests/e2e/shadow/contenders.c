/* Known cases of sharing between two threads. Usage: contenders CASE ROUNDS [padded] [free]
 *
 * The threads take turns unless they are `free`, so that one CPU is enough, and counts are exact.
 * They do that through the kernel, which touches no line. */
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LINE 64
#define STEP(name) OPAQUE static void name(size_t own)

static _Alignas(LINE) struct {
    void (*step)(size_t own);
    size_t rounds;
    size_t gap; /* in words, between what the threads use */
    bool is_free;
    int batons[2][2];
    volatile long *block;
    volatile long *neighbours[2];
} plan;

static _Alignas(LINE) volatile long counters[16];
static _Alignas(LINE) volatile char flags[2 * LINE];
static _Alignas(LINE) _Atomic long atomics[16];
static _Alignas(LINE) volatile struct {
    long hot;
    long setting;
    _Alignas(LINE) long setting_apart;
} service;
static _Alignas(LINE) struct {
    pthread_mutex_t mutex;
    char rest[LINE - sizeof(pthread_mutex_t)];
} locks[2];

STEP(neighbouring_counters)
{
    counters[own * plan.gap]++;
}

STEP(neighbouring_bytes)
{
    flags[own * (plan.gap > 1 ? LINE : 1)] = 1;
}

STEP(neighbouring_atomics)
{
    atomics[own * plan.gap]++;
}

STEP(members_of_a_block)
{
    plan.block[own * plan.gap]++;
}

STEP(neighbouring_blocks)
{
    (*plan.neighbours[own])++;
}

STEP(setting_beside_counter)
{
    if (own)
        (void)*(plan.gap > 1 ? &service.setting_apart : &service.setting);
    else
        service.hot++;
}

/* With padding, these give each thread its own. */
STEP(one_counter)
{
    atomics[own * (plan.gap & 8)]++;
}

STEP(one_lock)
{
    pthread_mutex_t *mutex = &locks[own && plan.gap > 1].mutex;
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
}

STEP(message)
{
    if (own)
        (void)counters[plan.gap & 8];
    else
        counters[0] = 1;
}

/* The reader's first access is to other bytes than the writer's. */
STEP(message_after_header)
{
    if (own)
        (void)(counters[plan.gap & 8] + counters[(plan.gap & 8) + 1]);
    else
        counters[1] = 1;
}

STEP(only_readers)
{
    (void)counters[own * plan.gap];
}

static void *take_turns(void *argument)
{
    size_t own = argument != NULL;
    char baton = 0;
    for (size_t i = 0; i < plan.rounds; i++) {
        CHECK(plan.is_free || syscall(SYS_read, plan.batons[own][0], &baton, 1) == 1);
        plan.step(own);
        CHECK(plan.is_free || syscall(SYS_write, plan.batons[!own][1], &baton, 1) == 1);
    }
    return NULL;
}

OPAQUE static void allocate(void)
{
    plan.block = memset(aligned_alloc(LINE, 2 * LINE), 0, 2 * LINE);
    do {
        plan.neighbours[0] = plan.neighbours[1];
        plan.neighbours[1] = calloc(plan.gap, sizeof(long));
    } while (!plan.neighbours[0] || (plan.gap == 1 && (uintptr_t)plan.neighbours[0] / LINE !=
                                                          (uintptr_t)plan.neighbours[1] / LINE));
}

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*step)(size_t own);
    } cases[] = {
        CASE(neighbouring_counters),
        CASE(neighbouring_bytes),
        CASE(neighbouring_atomics),
        CASE(members_of_a_block),
        CASE(neighbouring_blocks),
        CASE(setting_beside_counter),
        CASE(one_counter),
        CASE(one_lock),
        CASE(message),
        CASE(message_after_header),
        CASE(only_readers),
    };
    CHECK(argc >= 3);
    for (size_t i = 0; i < LENGTH(cases); i++)
        plan.step = strcmp(cases[i].name, argv[1]) ? plan.step : cases[i].step;
    plan.rounds = strtoul(argv[2], NULL, 10);
    plan.gap = argc > 3 && !strcmp(argv[3], "padded") ? LINE / sizeof(long) : 1;
    plan.is_free = !strcmp(argv[argc - 1], "free");
    allocate();

    pthread_t other;
    CHECK(plan.step && !pipe(plan.batons[0]) && !pipe(plan.batons[1]));
    CHECK(write(plan.batons[0][1], "", 1) == 1 && !pthread_create(&other, NULL, take_turns, &plan));
    take_turns(NULL);
    return pthread_join(other, NULL);
}
