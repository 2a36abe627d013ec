/* Threads that contend in exclusive sequences make progress, and their totals are exact. */
#include "hazard.h"

#include <stdatomic.h>

enum {
    ADDED_TO_EACH = 2,
    CALLS_PER_ROUND = 200,
};

struct counter {
    _Alignas(16) uint64_t value;
    uint64_t other;
};

void add_exclusively(struct counter counters[4]);
void add_on_either_side(uint64_t *counter);

static struct counter counters[4];
static uint64_t rare;
static _Atomic uint64_t rounds, rare_rounds;

static void add(void)
{
    for (int i = 0; i < CALLS_PER_ROUND; i++)
        add_exclusively(counters);
    rounds++;
}

static void add_rarely(void)
{
    add_on_either_side(&rare);
    rare_rounds++;
    hazard_idle();
}

int main(void)
{
    for (int i = 0; i < 3; i++)
        hazard_spawn(add);
    hazard_must_trace("add_exclusively");
    hazard_repeat(add_rarely);
    for (size_t i = 0; i < LENGTH(counters); i++)
        CHECK(counters[i].value == rounds * CALLS_PER_ROUND * ADDED_TO_EACH);
    CHECK(rare == rare_rounds);
    return hazard_passed();
}
