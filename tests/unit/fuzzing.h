/* PERCH_FUZZ_SEED and PERCH_FUZZ_ROUNDS choose other and longer runs of every fuzzer. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

static inline uint64_t fuzz_setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : otherwise;
}

static inline uint64_t fuzz_seed(void)
{
    return fuzz_setting("PERCH_FUZZ_SEED", 1);
}

static inline uint64_t fuzz_rounds(uint64_t usual)
{
    return fuzz_setting("PERCH_FUZZ_ROUNDS", usual);
}
