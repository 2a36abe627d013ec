/* A recording: attachments to some processes, with one schedule of windows and one trace. */
#pragma once

#include "control/recorder.h"
#include "control/schedule.h"

enum {
    MAX_PROCESSES = 2000 /* at one time */
};

/* The processes that may hold something of perch, for the front to rescue. 0 is a free place. */
struct roster {
    _Atomic pid_t pids[MAX_PROCESSES];
};

struct recording_request {
    const process_list *processes; /* it takes over their descriptors */
    const struct settings *settings;
    struct recorder *recorder;
    struct roster *roster;
    struct mailbox *mailbox;
    pid_t front;
    int launch_pipe; /* if not -1, the one process waits for a byte here and then calls exec */
};

/* Runs in the tracing thread, which must end straight afterwards: that detaches from threads that
 * are blocked in a system call, with no stop for them to notice. `reason` is why it ended, as in
 * the trace. */
MUST_USE struct error *recording_run(const struct recording_request *request, const char **reason);
