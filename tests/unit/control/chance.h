/* Seeded rounds, and values that a target might leave in shared memory. */
#pragma once

#include "../trace/support.h"

/* Calls `play` with one seed after another. A round that hangs ends the program. */
void play_rounds(uint64_t usual_count, void (*play)(uint64_t *random));

/* A test's teardown: if a round failed, says how to play it alone. */
int name_failed_round(void **state);

#define FUZZ_TEST(name) cmocka_unit_test_teardown(name, name_failed_round)

bool one_in(uint64_t *random, uint64_t count);

/* Any 64 bits, but often small or close to a power of two. */
uint64_t random_word(uint64_t *random);
uint64_t random_near(uint64_t *random, uint64_t value, uint64_t distance);

/* Fills memory with such words. */
void scribble(uint64_t *random, void *memory, size_t size);
