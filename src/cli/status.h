/* What `record` and `run` tell the user, on standard error, while it runs and when it has. */
#pragma once

#include "control/settings.h"

struct status_line {
    enum tool tool;
    bool is_live; /* one line on a terminal, written over and over */
    bool is_shown;
    bool has_told_of_wait;
};

void status_update(struct status_line *line, const struct progress *progress);
void status_clear(struct status_line *line);

/* "0.84% of the target's CPU time: ...". The caller frees it. */
char *status_describe_cost(struct cost cost);

void status_tell_notices(const struct progress *progress);
void status_summarise(const struct progress *progress, const struct settings *settings,
                      const char *path);
void status_summarise_run(const struct progress *progress);
