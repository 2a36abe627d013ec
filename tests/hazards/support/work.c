/* Work whose result shows if a step was skipped, repeated or sent the wrong way. */
#include "hazard.h"

enum {
    STEPS_PER_UNIT = 32,
    MIXES_PER_STEP = 24, /* long blocks keep the traces small */
};

static const uint64_t FACTOR = 0xd1342543de82ef95, INVERSE = 0x572b5ee77a54e3bd;

__attribute__((always_inline)) static inline uint64_t mix(uint64_t value)
{
#pragma GCC unroll MIXES_PER_STEP
    for (int i = 0; i < MIXES_PER_STEP; i++)
        value = __builtin_bswap64(value * FACTOR);
    return value;
}

OPAQUE static uint64_t unmix(uint64_t value)
{
#pragma GCC unroll MIXES_PER_STEP
    for (int i = 0; i < MIXES_PER_STEP; i++)
        value = __builtin_bswap64(value) * INVERSE;
    return value;
}

static uint64_t (*volatile unmix_pointer)(uint64_t) = unmix;

OPAQUE static uint64_t unmix_by_jump(uint64_t value)
{
    return unmix_pointer(value);
}

OPAQUE void hazard_work(unsigned units)
{
    uint64_t value = units;
    for (unsigned step = 0; step < units * STEPS_PER_UNIT; step++) {
        value = mix(value + 1);
        value = step % 3 == 0 ? unmix_by_jump(value) : unmix_pointer(value);
    }
    CHECK(value == units + units * STEPS_PER_UNIT);
}

void hazard_busy(void)
{
    hazard_work(100);
}

void hazard_idle(void)
{
    hazard_work(1);
    hazard_sleep(1000);
}
