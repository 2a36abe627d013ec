/* shop [alone] [wait]: threads that make the same calls in every run, for scripts to probe.
 * With `wait`, they do so at each line "work", and any line is answered with a marker's semaphore.
 */
#define _SDT_HAS_SEMAPHORES 1
#include "check.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sdt.h>

enum {
    THREADS = 4,
    ROUNDS = 1000,
};

struct order {
    int32_t change;
    uint16_t sizes[2];
    const char *name;
};

__attribute__((section(".probes"))) volatile unsigned short shop_sold_semaphore;
__attribute__((section(".probes"))) volatile unsigned short shop_closed_semaphore;

static const char *const names[] = {"apple", "banana", "apple", "cherry", "apricot"};
static volatile long sink;
static int threads = THREADS;
static pthread_barrier_t all_started;

static OPAQUE long work_square(long number, long thread)
{
    sink = thread;
    return number * number - 100;
}

static OPAQUE void work_order(const struct order *order, const char *name)
{
    sink = order->change + *name;
}

static OPAQUE void work_many(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
    sink = a + b + c + d + e + f + g + h + i;
}

static OPAQUE void inner(long round)
{
    sink = round;
}

static OPAQUE void outer(long round)
{
    inner(round);
    sink = 0;
}

/* The pointer is not followed. */
static OPAQUE void show(long number, const void *pointer)
{
    sink = number + (long)pointer;
}

static OPAQUE void *work(void *number)
{
    long thread = *(long *)number;
    pthread_barrier_wait(&all_started);
    for (long i = 0; i < ROUNDS; i++) {
        struct order order = {(int32_t)(i % 7 - 3), {1, (uint16_t)(i % 3)}, names[i % 5]};
        sink = work_square(i, thread);
        work_order(&order, order.name);
        if (i % 4 == 0)
            outer(i);
        else if (i % 10 == 1)
            inner(i);
        if (shop_sold_semaphore)
            STAP_PROBE3(shop, sold, i, order.change, order.name);
    }
    return NULL;
}

static const char *put(char *place, const char *text)
{
    return memcpy(place, text, strlen(text) + 1);
}

static OPAQUE void show_texts(void)
{
    size_t page = (size_t)getpagesize();
    char *area = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(area != MAP_FAILED && mprotect(area + page, page, PROT_NONE) == 0);
    memset(area, 'x', 100);
    show(1, put(area + 200, "plain"));
    show(2, area);
    show(3, put(area + page - 5, "edge"));
    show(4, area + page);
    show(5, NULL);
    show(6, put(area + 300, "\033[2Jbell\a\xff"));
    CHECK(munmap(area, 2 * page) == 0);
}

static OPAQUE void run_once(void)
{
    pthread_t handles[THREADS];
    long numbers[THREADS] = {0, 1, 2, 3};
    for (int i = 0; i < threads; i++)
        CHECK(pthread_create(&handles[i], NULL, work, &numbers[i]) == 0);
    for (int i = 0; i < threads; i++)
        CHECK(pthread_join(handles[i], NULL) == 0);
    work_many(1, 2, 3, 4, 5, 6, 7, 8, 9);
    show_texts();
    free(strdup(names[sink & 1]));
    STAP_PROBE2(shop, closed, -7, sink);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "alone") == 0)
        threads = 1;
    CHECK(pthread_barrier_init(&all_started, NULL, (unsigned)threads) == 0);
    if (strcmp(argv[argc - 1], "wait") != 0) {
        run_once();
        return 0;
    }
    puts("ready");
    for (char line[16]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        if (strcmp(line, "work\n") == 0)
            run_once();
        printf("%d\n", shop_sold_semaphore);
    }
    return 0;
}
