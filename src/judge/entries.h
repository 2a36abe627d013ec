/* What the journal's reader and writer agree on. */
#pragma once

/* These numbers are stored. */
enum entry_type {
    ENTRY_SETTINGS = 1,
    ENTRY_FUNCTION = 2,
    ENTRY_FRAME = 3,
    ENTRY_TICK = 4,
    ENTRY_LOOK = 5,
    ENTRY_EVENT = 6,
    ENTRY_NOTE = 7,
    ENTRY_SIGHTING = 8,
};

enum {
    FUNCTION_IS_NAMED = 1 << 0,
    FUNCTION_IS_SYSTEM = 1 << 1,
};

/* Fractions are stored as so many parts. */
#define ENTRY_PARTS 1e6
