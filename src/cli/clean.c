#include "cli/live.h"
#include "control/preflight.h"
#include "control/session.h"

#include <stdio.h>

static const char help[] =
    "Usage: perch clean -p PID... [--children]\n"
    "\n"
    "Removes what perch left in a process when both of perch's own processes were killed.\n"
    "The process is safe without this, and `perch record` does the same before it attaches.\n"
    "\n"
    "Options:\n"
    "  -p, --pid PID...  The processes\n"
    "      --children    And their descendants\n"
    "  -h, --help        Print this help\n"
    "\n"
    "Examples:\n"
    "  perch clean -p 1234\n";

static struct error *clean(struct process *process, bool is_named)
{
    pid_t pid = process->pid;
    enum leftovers leftovers;
    /* A child that perch could not record holds nothing. */
    if (!is_named && !succeeded(preflight_program(process)))
        return NULL;
    TRY(preflight(process));
    TRY(session_clean(process, &leftovers));
    if (leftovers == LEFTOVERS_KEPT)
        return advise(
            fail("a thread of pid %d may still return into perch's cache", pid),
            "it is frozen, or in a signal handler or a blocked transfer, and leaves the cache by "
            "itself afterwards; try again then");
    printf(leftovers == LEFTOVERS_NONE ? "pid %d holds nothing of perch\n"
                                       : "pid %d is clean again\n",
           pid);
    return cli_flush_output();
}

static int run(int argc, char **argv)
{
    return live_run_on_processes(&clean_command, argc, argv, clean);
}

const struct command clean_command = {
    .name = "clean",
    .summary = "Remove what a killed perch left in a process",
    .help = help,
    .run = run,
};
