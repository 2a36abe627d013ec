/* What the commands that touch a live process share. */
#pragma once

#include "cli/cli.h"
#include "target/process.h"

/* Reads "10s", "20ms", "1.5m" and the like. `option` names it in the error. */
MUST_USE struct error *live_parse_duration(const char *option, const char *text, uint64_t *out);
MUST_USE struct error *live_parse_pid(const char *text, pid_t *out);

/* Opens the process and checks that it can be traced. */
MUST_USE struct error *live_open(pid_t pid, struct process *out);

/* All of a command whose only option is -p PID. Returns the exit status. */
int live_run_on_pid(const struct command *command, int argc, char **argv,
                    struct error *(*action)(pid_t pid));
