/* The program's side of a run: rounds, workers and demands. */
#include "hazard.h"
#include "page.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    MAX_WORKERS = 4096,
    UNATTENDED_MICROSECONDS = 1000000,
};

struct worker {
    pthread_t thread;
    void (*round)(void);
    atomic_bool advanced;
};

static struct worker workers[MAX_WORKERS];
static size_t worker_count;
static atomic_bool ended;
static _Atomic uint64_t *end_time, *rounds;

static bool map_page(void)
{
    char *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, STDIN_FILENO, 0);
    if (page == MAP_FAILED)
        return false;
    end_time = (_Atomic uint64_t *)(page + PAGE_END_TIME);
    rounds = (_Atomic uint64_t *)(page + PAGE_ROUNDS);
    return true;
}

__attribute__((constructor)) static void find_page(void)
{
    if (map_page())
        return;
    int page = memfd_create("hazard", 0);
    CHECK(ftruncate(page, PAGE_BYTES) == 0 && dup2(page, STDIN_FILENO) == STDIN_FILENO);
    CHECK(close(page) == 0 && map_page());
    *end_time = hazard_microseconds() + UNATTENDED_MICROSECONDS;
}

static void *work_until_end(void *argument)
{
    struct worker *worker = argument;
    while (!ended) {
        worker->round();
        worker->advanced = true;
    }
    return NULL;
}

pthread_t hazard_spawn(void (*round)(void))
{
    CHECK(worker_count < MAX_WORKERS);
    struct worker *worker = &workers[worker_count++];
    worker->round = round;
    worker->thread = hazard_thread(work_until_end, worker);
    return worker->thread;
}

static void *work_forever(void *round)
{
    for (;;)
        ((void (*)(void))round)();
    return NULL;
}

pthread_t hazard_forever(void (*round)(void))
{
    return hazard_thread(work_forever, (void *)round);
}

bool hazard_children_are_followed(void)
{
    return getenv("HAZARD_CHILDREN");
}

unsigned hazard_slowdown(void)
{
    const char *factor = getenv("TEST_SLOWDOWN");
    return factor ? (unsigned)strtoul(factor, NULL, 10) : 1;
}

bool hazard_running(void)
{
    static size_t advanced;
    while (advanced < worker_count && atomic_exchange(&workers[advanced].advanced, false))
        advanced++;
    if (advanced == worker_count) {
        advanced = 0;
        ++*rounds;
    }
    return hazard_microseconds() < *end_time;
}

void hazard_repeat(void (*round)(void))
{
    do
        round();
    while (hazard_running());
    ended = true;
    for (size_t i = 0; i < worker_count; i++)
        hazard_join(workers[i].thread);
}

/* Unbuffered, and with no system call but write. */
__attribute__((format(printf, 1, 2))) static void tell_runner(const char *format, ...)
{
    char line[128];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    CHECK(write(STDOUT_FILENO, line, (size_t)size) == size);
}

int hazard_passed(void)
{
    tell_runner("passed\n");
    return 0;
}

void hazard_must_trace(const char *name)
{
    tell_runner("must-trace %s\n", name);
}

void hazard_must_trace_threads(unsigned count)
{
    tell_runner("must-trace-threads %u\n", count);
}

void hazard_may_refuse(void)
{
    tell_runner("may-refuse\n");
}
