/* Fibres yield in the middle of a call chain, and return through it on another thread. */
#include "hazard.h"

#include <stdatomic.h>
#include <ucontext.h>

enum {
    STACK_SIZE = 1 << 16
};

static struct fibre {
    atomic_flag running;
    ucontext_t own, host;
    pthread_t last_thread;
} fibres[5];
static atomic_uint migrations;

OPAQUE static unsigned descend(struct fibre *fibre, unsigned depth)
{
    hazard_work(2);
    volatile unsigned below = depth == 0 ? 0 : descend(fibre, depth - 1);
    CHECK(swapcontext(&fibre->own, &fibre->host) == 0);
    return below + depth;
}

static void live(int index)
{
    for (unsigned depth = 0;; depth = (depth + 1) % 9)
        CHECK(descend(&fibres[index], depth) == depth * (depth + 1) / 2);
}

static void run_fibres(void)
{
    for (struct fibre *fibre = fibres; fibre < fibres + LENGTH(fibres); fibre++) {
        if (atomic_flag_test_and_set(&fibre->running))
            continue;
        migrations += fibre->last_thread && fibre->last_thread != pthread_self();
        fibre->last_thread = pthread_self();
        CHECK(swapcontext(&fibre->host, &fibre->own) == 0);
        atomic_flag_clear(&fibre->running);
    }
}

OPAQUE static void create_fibre(int index)
{
    ucontext_t *context = &fibres[index].own;
    CHECK(getcontext(context) == 0);
    context->uc_stack = (stack_t){.ss_sp = hazard_map_guarded(STACK_SIZE), .ss_size = STACK_SIZE};
    makecontext(context, (void (*)(void))live, 1, index);
}

int main(void)
{
    for (size_t i = 0; i < LENGTH(fibres); i++)
        create_fibre((int)i);
    hazard_must_trace("descend");
    hazard_spawn(run_fibres);
    hazard_repeat(run_fibres);
    CHECK(migrations > 0);
    return hazard_passed();
}
