/* The file that a recording goes to. One that exists becomes PATH.old, but only once there is
 * something to put in its place. */
#pragma once

#include "base/error.h"

#define DEFAULT_PATH "perch.trace"

struct output {
    const char *path;
    int fd;
    bool is_new;     /* made by perch, and not yet kept. A device or a pipe is used as it is */
    char *set_aside; /* where the existing file waits meanwhile, or NULL */
};

MUST_USE struct error *output_open(const char *path, struct output *out);

/* Recording has begun. */
void output_keep(struct output *output);

/* If the file was not kept, puts back what was there. */
void output_close(struct output *output);

/* 0 for a pipe or a device. */
uint64_t output_size(const struct output *output);
