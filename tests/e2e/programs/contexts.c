/* Control that leaves frames behind or changes stacks: longjmp and swapcontext. */
#include "check.h"

#include <setjmp.h>
#include <ucontext.h>

enum {
    ROUNDS = 5
};

static jmp_buf escape;
static ucontext_t consumer, producer;
static volatile int produced;

OPAQUE static void escape_from(int depth)
{
    if (depth == 0)
        longjmp(escape, 1);
    if (depth > 0)
        escape_from(depth - 1);
    produced = -1;
}

static void produce(void)
{
    while (produced < ROUNDS) {
        if (setjmp(escape) == 0)
            escape_from(produced);
        produced += 1;
        CHECK(swapcontext(&producer, &consumer) == 0);
    }
}

int main(void)
{
    static char stack[1 << 16];
    CHECK(getcontext(&producer) == 0);
    producer.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    producer.uc_link = &consumer;
    makecontext(&producer, produce, 0);

    for (int round = 0; round <= ROUNDS; round++)
        CHECK(swapcontext(&consumer, &producer) == 0);
    CHECK(produced == ROUNDS);
    return 0;
}
