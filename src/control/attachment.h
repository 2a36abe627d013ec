/* An attachment: from first contact with a process until nothing of perch is left in it. */
#pragma once

#include "control/recorder.h"

struct attachment_request {
    struct process *process;
    const struct settings *settings;
    struct recorder *recorder;
    int launch_pipe; /* if not -1, the process waits for a byte here and then calls exec */
};

struct attachment_result {
    const char *reason; /* why it ended, as in the trace */
    uint64_t max_pause;
};

/* Runs in the tracing thread, which must end straight afterwards: that detaches from threads that
 * are blocked in a system call, with no stop for them to notice. */
MUST_USE struct error *attachment_run(const struct attachment_request *request,
                                      struct attachment_result *out);
