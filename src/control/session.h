/* A recording is two processes. The front talks to the user, and its child, the controller, traces.
 * If the front dies the controller detaches; if the controller dies or hangs the front rescues. */
#pragma once

#include "control/rescue.h"
#include "control/settings.h"

struct session_request {
    const struct settings *settings;
    const process_list *processes; /* empty to run the command */
    char **command;
    int output; /* stays the caller's */
    const char *output_path;
    int tools_output; /* likewise; -1 for standard output */

    /* Called in the controller, for a trace that a tool asks for. */
    struct error *(*open_trace)(const char *path, int *fd);

    /* Called in the front at least twice a second. */
    void (*on_progress)(void *context, const struct progress *progress);
    void *context;
};

struct session_result {
    struct progress progress;
    pid_t command;  /* 0 if there is none */
    bool has_ended; /* else it is still to be waited for */
    int wait_status;
    int launch_errno; /* why it could not be run, or 0 */
    bool told_to_end; /* by a signal that another process sent, which the command did not get */
};

/* Records until the duration is over, the target exits, or SIGINT, SIGTERM, SIGHUP or SIGTSTP
 * comes. Those signals stay blocked. */
MUST_USE struct error *session_record(const struct session_request *request,
                                      struct session_result *out);

/* Rescues from a thread of its own, whose end lets go of every tracee. */
MUST_USE struct error *session_clean(struct process *process, enum leftovers *out);
