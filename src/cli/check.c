#include "cli/live.h"
#include "control/forecast.h"

#include <stdio.h>

static const char help[] =
    "Usage: perch check -p PID... [--children]\n"
    "\n"
    "Says whether perch can attach to a process, and if not, why and what to do.\n"
    "It only reads /proc: the process is not stopped or changed. `perch record` makes the\n"
    "same checks first. The exit status is 0 if attaching will work, and else 1.\n"
    "\n"
    "Options:\n"
    "  -p, --pid PID...  The processes\n"
    "      --children    And their descendants\n"
    "  -h, --help        Print this help\n"
    "\n"
    "Examples:\n"
    "  perch check -p 1234\n"
    "  perch check --children -p \"$(cat /run/nginx.pid)\"\n";

static const struct {
    enum caveat caveat;
    const char *text;
} remarks[] = {
    {CAVEAT_FILTER, "it has a seccomp filter, which can only be read once attached; perch refuses "
                    "then if that forbids its calls"},
    {CAVEAT_STOPPED, "it is stopped, and stays so; there is nothing to record until it goes on"},
    {CAVEAT_SHADOW_STACK, "its threads with a shadow stack will run natively, as gaps"},
    {CAVEAT_SHARED_MEMORY, "it shares its parent's memory, and will run natively until exec"},
    {CAVEAT_LEFTOVERS, "a killed perch has left something in it, which will be removed first"},
    {CAVEAT_SMALL_CACHE, "its limits leave room for only some threads; the rest will be gaps"},
};

static struct error *check(struct process *process, bool is_named)
{
    unsigned caveats;
    AUTO(error_drop) struct error *error = forecast(process, &caveats);
    if (error && is_named)
        return TAKE(error);
    if (error) {
        if (process_live_thread(process))
            cli_warn("%s; it will not be recorded", error->message);
        return NULL;
    }
    AUTO(mem_drop) char *name = process_thread_name(process, process->pid);
    AUTO(mem_drop) char *printable = text_printable(name);
    printf("pid %d (%s): perch can %sattach\n", process->pid, printable,
           caveats & CAVEAT_FILTER ? "probably " : "");
    for (size_t i = 0; i < COUNT_OF(remarks); i++)
        if (caveats & remarks[i].caveat)
            printf("  %s\n", remarks[i].text);
    return cli_flush_output();
}

static int run(int argc, char **argv)
{
    return live_run_on_processes(&check_command, argc, argv, check);
}

const struct command check_command = {
    .name = "check",
    .summary = "Say whether perch can attach to a process, without touching it",
    .help = help,
    .run = run,
};
