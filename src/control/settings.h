/* What the user asked for, and how it is going. Times are nanoseconds. */
#pragma once

#include "runtime/abi.h"

#include <stdatomic.h>

struct settings {
    enum tool tool;
    uint64_t cache_size; /* the most bytes of translated code; 0 for the default */
    uint64_t duration;   /* NEVER for no limit */
    uint64_t window;     /* 0 for a full trace */
    uint64_t every;
    uint64_t burst; /* 0 for no bursts */
    uint64_t skip;
    uint64_t budget; /* in parts per million of the target's CPU time; 0 for fixed windows */
    bool is_cold;    /* the lists of hot code on disk are neither read nor written */
    bool children;   /* descendants are recorded too */
};

enum stage {
    STAGE_STARTING,
    STAGE_RECORDING,
    STAGE_DETACHING,
    STAGE_FINISHING, /* nothing of perch is in the target any more */
};

enum {
    MAX_NOTICES = 8
};

/* The controller writes this, and the front process reads it. */
struct progress {
    _Atomic enum stage stage;
    _Atomic uint64_t heartbeat;
    _Atomic uint64_t windows;
    _Atomic uint64_t processes;
    _Atomic uint64_t threads;
    _Atomic uint64_t steps;
    _Atomic uint64_t file_bytes;
    _Atomic uint64_t gaps;
    _Atomic uint64_t losses;
    _Atomic uint64_t elapsed;
    _Atomic int awaited_thread; /* whose blocked transfer keeps perch from detaching */
    _Atomic uint64_t awaited_for;

    /* Things for the user to know, to be read once the controller has ended. The first are kept. */
    uint64_t notice_count;
    char notices[MAX_NOTICES][384];
};
