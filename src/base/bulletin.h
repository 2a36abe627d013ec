/* What perch tells the program that has started it through libperch, in place of printing it.
 * It is a memory file, whose descriptor the variable names. Only perch's front writes it.
 * The texts are to be read once perch has ended. Members are only ever added at the end. */
#pragma once

#include "base/core.h"

#include <stdatomic.h>

#define BULLETIN_VARIABLE "PERCH_BULLETIN"

enum {
    BULLETIN_SIZE = 1 << 16, /* of the file */
    BULLETIN_TEXT = 2048,
    BULLETIN_WARNINGS = 16,
};

struct bulletin {
    int64_t reader; /* its pid, which it writes beforehand */

    _Atomic uint64_t has_attached;
    _Atomic uint64_t elapsed;
    _Atomic uint64_t windows;
    _Atomic uint64_t threads;
    _Atomic uint64_t gaps;
    _Atomic uint64_t target_cpu;
    _Atomic uint64_t cost;

    uint64_t has_finished; /* so its exit status is that of a command, if anything's */
    char cause[BULLETIN_TEXT];
    char remedy[BULLETIN_TEXT];
    char warnings[BULLETIN_WARNINGS][BULLETIN_TEXT];
};

_Static_assert(sizeof(struct bulletin) <= BULLETIN_SIZE, "the bulletin outgrows its file");
