/* A short look at one function, by a `perch probe` or `perch record` of its own. That ends by
 * itself, so whatever becomes of this process, the target is left as those commands leave it. */
#pragma once

#include "judge/journal.h"

/* All zero is idle. */
struct closeup {
    pid_t child;
    pid_t target;
    struct journal_look look;
    int output;
    int errors;
    char *trace; /* where the branches are kept, or NULL */
};

struct closeup_request {
    enum look_kind kind; /* probes or branches */
    pid_t pid;
    uint32_t function;
    const char *symbol;
    const char *folder; /* in which to keep branches, or NULL */
};

/* A symbol or a module's name is the target's text, and only a plain one goes into a command. */
bool closeup_can_name(const struct journal_function *function, const char *symbol);

bool closeup_start(struct closeup *closeup, const struct journal *journal,
                   const struct closeup_request *request);

/* Once it has ended, adds the look to the journal and returns what it has cost. Until then, 0.
 * With `must_end` it has the child leave, and waits for that. */
uint64_t closeup_finish(struct closeup *closeup, struct journal *journal, bool must_end);
