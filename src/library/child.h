/* A perch that the library has started. */
#pragma once

#include "base/bulletin.h"
#include "base/error.h"
#include "base/vec.h"

#include <sys/types.h>

typedef VEC(char *) word_list;

void word_list_free(word_list *words);

/* It is reached through its descriptor, since the host may reap it and its pid be used again. */
struct child {
    pid_t pid;
    int descriptor;
    struct bulletin *bulletin;
    bool has_ended;
    int status; /* or -1 */
    int signal; /* that ended it, or 0 */
};

#define NO_CHILD ((struct child){.descriptor = -1, .status = -1})

/* The last word is NULL. Close the child whether or not this succeeds. */
MUST_USE struct error *child_start(const word_list *words, bool is_silent, struct child *child);

/* Returns whether it has ended. -1 waits until it has. */
bool child_wait(struct child *child, int milliseconds);

void child_stop(const struct child *child);

/* Once it has ended: why it failed, if it did. */
MUST_USE struct error *child_outcome(const struct child *child);

/* Stops it and waits, if need be. */
void child_close(struct child *child);
