/* The way from one place in the code to its caller, boiled down from the unwind table. */
#pragma once

#include "base/core.h"

enum __attribute__((packed)) origin {
    ORIGIN_NOWHERE,
    ORIGIN_SP,
    ORIGIN_FP,
    ORIGIN_LINK,
    ORIGIN_SAVED, /* in the frame */
};

/* The caller's stack pointer is the base of a frame, from which its saved registers are counted. */
struct way_out {
    enum origin base; /* NOWHERE if there is no caller, or no way to it */
    enum origin pc;
    enum origin fp;
    bool is_guessed; /* there is no table, and it takes the frame pointer for one */
    int32_t base_offset;
    int16_t pc_offset;
    int16_t fp_offset;
};
