/* Per-CPU counters stay exact only if the kernel recognises a thread in a restartable sequence.
 * Some threads use glibc's registration, and some their own. */
#include "hazard.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/rseq.h>
#include <sys/syscall.h>

enum {
    AREA_SIZE = 32,
    COUNTS_PER_ROUND = 100,
};

void count_on_this_cpu(struct rseq *area, uint64_t *counters);

static uint64_t counters[CPU_SETSIZE];
static _Atomic uint64_t total;

static struct rseq *glibc_area(void)
{
    return (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
}

static void count(struct rseq *area)
{
    for (int i = 0; i < COUNTS_PER_ROUND; i++)
        count_on_this_cpu(area, counters);
    total += COUNTS_PER_ROUND;
}

static void with_glibc_area(void)
{
    count(glibc_area());
}

static void with_own_area(void)
{
    static _Thread_local struct rseq *area;
    if (!area) {
        area = hazard_map_guarded(AREA_SIZE);
        CHECK(syscall(SYS_rseq, glibc_area(), AREA_SIZE, RSEQ_FLAG_UNREGISTER, RSEQ_SIG) == 0);
        CHECK(syscall(SYS_rseq, area, AREA_SIZE, 0, RSEQ_SIG) == 0);
    }
    count(area);
}

int main(void)
{
    CHECK(__rseq_size > 0);
    for (int i = 0; i < 2; i++) {
        hazard_spawn(with_glibc_area);
        hazard_spawn(with_own_area);
    }
    hazard_repeat(hazard_idle);

    uint64_t sum = 0;
    for (size_t cpu = 0; cpu < LENGTH(counters); cpu++)
        sum += counters[cpu];
    CHECK(sum == total);
    return hazard_passed();
}
