#include "chance.h"

#include "../fuzzing.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    HANG_SECONDS = 60
};

static bool is_playing;
static uint64_t seed;

void play_rounds(uint64_t usual_count, void (*play)(uint64_t *random))
{
    is_playing = true;
    seed = fuzz_seed();
    for (uint64_t left = fuzz_rounds(usual_count); left; left--, seed++) {
        uint64_t random = seed;
        alarm(HANG_SECONDS);
        play(&random);
    }
    alarm(0);
    is_playing = false;
}

int name_failed_round(__attribute__((unused)) void **state)
{
    if (is_playing)
        print_error("to repeat: PERCH_FUZZ_SEED=%" PRIu64 " PERCH_FUZZ_ROUNDS=1\n", seed);
    return 0;
}

bool one_in(uint64_t *random, uint64_t count)
{
    return random_below(random, count) == 0;
}

uint64_t random_near(uint64_t *random, uint64_t value, uint64_t distance)
{
    return value - distance + random_below(random, 2 * distance + 1);
}

uint64_t random_word(uint64_t *random)
{
    switch (random_below(random, 4)) {
    case 0:
        return random_near(random, 0, 16);
    case 1:
        return random_near(random, UINT64_C(1) << random_below(random, 64), 2);
    default:
        return random_below(random, UINT64_MAX);
    }
}

void scribble(uint64_t *random, void *memory, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = random_word(random);
        memcpy((uint8_t *)memory + at, &word, MIN(sizeof word, size - at));
    }
}
