/* The way to a running recording: a datagram socket of its front. The name is abstract, so it goes
 * when the front does, however that ends. Anybody can send to it; the kernel says who did. */
#pragma once

#include "base/error.h"
#include "control/recording.h"

/* A budget or a window replaces both, and fixed bursts replace the bursts. All 0 changes nothing.
 */
struct remote_request {
    uint64_t version;
    struct dials dials;
};

enum remote_verdict {
    REMOTE_DONE,
    REMOTE_PENDING, /* accepted, but a window has yet to begin or to end */
    REMOTE_NOT_YOURS,
    REMOTE_FROM_TARGET,
    REMOTE_IS_FULL,
    REMOTE_BAD_REQUEST,
};

struct remote_reply {
    uint64_t verdict;
    struct dials dials;
    struct cost cost;
    uint64_t elapsed;
    uint64_t windows;
};

enum {
    REMOTE_VERSION = 1
};

/* The front's pid, and a random number so that nobody can take the name first. */
#define REMOTE_PREFIX "perch-adjust/"

/* remote.c: the front's side. */

struct remote {
    int socket;
    pid_t controller;
    const struct progress *progress;
    const struct roster *roster;
    struct mailbox *mailbox;
};

/* Returns -1 if there can be none, which a recording can do without. */
int remote_listen(void);

/* Answers a few of the requests that are waiting. */
void remote_serve(const struct remote *remote);

/* remote_client.c */

/* Asks the recording whose trace is the file. */
MUST_USE struct error *remote_ask_by_file(const char *path, struct dials dials,
                                          struct remote_reply *out);

/* The pid is perch's, or that of a process that it was told to record. */
MUST_USE struct error *remote_ask_by_pid(pid_t pid, struct dials dials, struct remote_reply *out);
