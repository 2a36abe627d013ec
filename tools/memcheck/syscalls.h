/* What system calls read and write. One that is not listed is taken to do neither. */
#pragma once

#include "checker.h"

enum way {
    WAY_NONE,
    WAY_IN,
    WAY_LOOSE, /* it is read, but may have padding */
    WAY_OUT,
};

/* What an address stands for. `argument` and `unit` are the parameter's. */
enum extent {
    EXTENT_FIXED,
    EXTENT_COUNTED, /* by the argument */
    EXTENT_RESULT,  /* likewise, and the result says how many were written */
    EXTENT_STRING,
    EXTENT_VECTOR,
    EXTENT_LENGTH_AT, /* the argument points to its size */
    EXTENT_BITS,
    EXTENT_POLLED,
    EXTENT_PAGES, /* a byte for each */
    EXTENT_MESSAGE,
    EXTENT_MESSAGES,
    EXTENT_STRINGS,
    EXTENT_FCNTL,
    EXTENT_IOCTL,
    EXTENT_CLONE3,
    EXTENT_QUEUED,
    EXTENT_REQUESTS, /* for asynchronous reads */
};

struct parameter {
    const char *name; /* NULL if the kernel may ignore it */
    uint8_t way;
    uint8_t extent;
    uint8_t argument;
    uint16_t unit;
};

enum {
    PARAMETERS = 6
};

struct system_call {
    const char *name;
    struct parameter parameters[PARAMETERS];
};

/* It ends with one that has no name. */
extern const struct system_call system_calls[];

/* In it. */
enum {
    PLACE_OF_BRK,
    PLACE_OF_VFORK,
    PLACE_OF_CLONE,
};
