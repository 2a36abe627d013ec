/* 3,000 threads and 50,000 mappings. Every thread appears in the trace, and a heartbeat goes on.
 * Its longest pause is printed, and only checked against a hang. */
#include "hazard.h"

#include <inttypes.h>
#include <sys/mman.h>

enum {
    THREADS = 3000,
    MAPPINGS = 50000,
    HANG_MICROSECONDS = 20000000,
};

static uint64_t longest_pause;

static void doze(void)
{
    hazard_work(1);
    hazard_sleep(300000 * hazard_slowdown());
}

static void beat(void)
{
    static uint64_t last;
    uint64_t now = hazard_microseconds();
    if (last != 0 && now - last > longest_pause)
        longest_pause = now - last;
    last = now;
    hazard_sleep(1000);
}

int main(void)
{
    size_t page = (size_t)getpagesize();
    char *pages = hazard_map(MAPPINGS * page, PROT_NONE);
    for (size_t i = 0; i < MAPPINGS; i += 2)
        CHECK(mprotect(pages + i * page, page, PROT_READ) == 0);
    for (int i = 0; i < THREADS; i++)
        hazard_spawn(doze);

    hazard_must_trace_threads(1 + THREADS);
    hazard_repeat(beat);
    fprintf(stderr, "longest pause of the heartbeat: %" PRIu64 " us\n", longest_pause);
    CHECK(longest_pause < (uint64_t)HANG_MICROSECONDS * hazard_slowdown());
    return hazard_passed();
}
