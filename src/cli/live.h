/* What the commands that touch a live process share. */
#pragma once

#include "cli/cli.h"
#include "target/process.h"

enum {
    OPTION_CHILDREN = 256
};

/* Adds the pids of a -p option that getopt has just found. They are separated by commas or spaces,
 * and may go on in the following arguments. */
MUST_USE struct error *live_parse_pids(int argc, char **argv, tid_list *pids);

void live_add_descendants(tid_list *pids);

/* A process that is not named is a descendant of one that is. */
typedef struct error *live_action(struct process *process, bool is_named);

/* All of a command whose only options are -p and --children. It goes on after an error, and
 * returns the exit status. */
int live_run_on_processes(const struct command *command, int argc, char **argv,
                          live_action *action);
