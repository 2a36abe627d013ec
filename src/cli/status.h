/* What `perch record` tells the user, on standard error, while it runs and when it has. */
#pragma once

#include "control/settings.h"

struct status_line {
    bool is_live; /* one line on a terminal, written over and over */
    bool is_shown;
    bool has_told_of_wait;
};

/* Fit for session_request.on_progress, with a status_line as the context. */
void status_update(void *context, const struct progress *progress);
void status_clear(struct status_line *line);

void status_summarise(const struct progress *progress, const char *path, bool is_default_path);
