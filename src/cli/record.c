#include "base/clock.h"
#include "cli/engine.h"
#include "cli/output.h"
#include "control/governor.h"

#define DEFAULT_BUDGET (WHOLE_BUDGET / 100)

static const char help[] =
    "Usage: perch record [OPTIONS] -p PID...\n"
    "       perch record [OPTIONS] -- COMMAND...\n"
    "\n"
    "Records the branches, calls and returns of running processes, or of a command.\n"
    "It ends after the duration, at Ctrl-C, or when the target exits. The target then goes on\n"
    "natively. With a command, perch passes on its input, output and exit status.\n"
    "\n"
    "Options:\n"
    "  -p, --pid PID...     Attach to these processes and all their threads\n"
    "      --children       Record their descendants too: the workers, present and future\n"
    "  -o, --output FILE    Write here (default perch.trace); an existing file becomes FILE.old\n"
    "  -d, --duration TIME  Record for this long, such as 500ms, 10s or 2m\n"
    "      --edges          Count branches and calls, and keep no order: a small file\n"
    "      --timestamps     Note the time of every call and return, for timelines and latencies\n"
    "      --references     Note the references to data too, for `perch report --streams`\n"
    "      --in FUNCTION    Record only beneath functions of this name or pattern. It implies\n"
    "                       --full, unless there is a budget or there are windows\n"
    "      --slower-than TIME\n"
    "                       Keep only those of their calls that take longer, with --timestamps\n"
    "  -t, --tool TOOL      Also run a tool, as `perch run` does\n"
    "      --budget PERCENT\n"
    "                       Adapt the windows to cost this share of the target's CPU time, with\n"
    "                       perch's own. The default is 1%, without any of the next three\n"
    "      --full           Record every branch, in one window; the target runs slower\n"
    "      --window TIME    Record in fixed windows this long (default 25ms)\n"
    "      --every TIME     One window, at a random moment, in each period this long\n"
    "                       (default 20 times the window)\n"
    "      --burst N        Inside windows or --full, record for N checks...\n"
    "      --skip M         ...then skip M. A check is a call, or a jump that may close a loop\n"
    "      --no-bursts      Record all of each window, whatever the budget\n" ENGINE_HELP "\n"
    "Examples:\n"
    "  perch record -p \"$(pidof -s mariadbd)\" -d 30s\n"
    "  perch record --children -p \"$(cat /run/nginx.pid)\" -d 30s\n"
    "  perch record -p 1234 --budget 0.5% --edges\n"
    "  perch record -p 1234 --window 20ms --every 1s -o db.trace\n"
    "  perch record -p 1234 --in dispatch_command --slower-than 50ms\n"
    "  perch record --full -- sqlite3 test.db 'select count(*) from t'\n"
    "  perch record --full --burst 100 --skip 9900 -- xz -k big.tar\n";

static struct error *complete_trigger(struct options *options)
{
    struct settings *settings = &options->settings;
    if (settings->slower_than && !settings->trigger)
        return advise(fail("--slower-than needs a function whose calls it is about"),
                      "add --in FUNCTION");
    if (settings->tool == TOOL_EDGES && (settings->trigger || options->tools.count))
        return advise(fail("--edges goes with neither --in, --references nor tools"),
                      "leave out --edges");
    if (!settings->trigger)
        return NULL;
    if (settings->burst)
        return advise(fail("with --in, each call is a burst"), "leave out --burst and --skip");
    options->full |= !settings->budget && !settings->window;
    settings->are_bursts_fixed = true;
    settings->timestamps |= settings->slower_than != 0;
    return NULL;
}

static struct error *complete_options(struct options *options)
{
    struct settings *settings = &options->settings;
    TRY(options_check_target(options));
    TRY(options_complete_dials(options));
    TRY(complete_trigger(options));
    if (settings->timestamps && settings->tool == TOOL_EDGES)
        return advise(fail("--edges keeps no order, and so no times"),
                      "leave out either --edges or --timestamps");
    settings->may_end_early = options->command || settings->duration == NEVER;
    if (options->full || settings->window)
        return NULL;
    if (!settings->budget)
        settings->budget = DEFAULT_BUDGET;
    governor_begin(settings, options->command);
    return NULL;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        ENGINE_OPTIONS,
        DIAL_OPTIONS,
        TOOL_OPTION,
        {"in", required_argument, NULL, OPTION_IN},
        {"slower-than", required_argument, NULL, OPTION_SLOWER_THAN},
        {"output", required_argument, NULL, 'o'},
        {"edges", no_argument, NULL, OPTION_EDGES},
        {"timestamps", no_argument, NULL, OPTION_TIMESTAMPS},
        {"references", no_argument, NULL, OPTION_REFERENCES},
        {"full", no_argument, NULL, OPTION_FULL},
        {0},
    };
    AUTO(options_free) struct options options = {.settings.duration = NEVER, .path = DEFAULT_PATH};
    struct error *error = options_parse(argc, argv, "+:p:t:o:d:qh", known, &options);
    if (options.wants_help)
        return cli_help(&record_command);
    if (!error)
        error = complete_options(&options);
    return error ? cli_misuse(&record_command, error) : engine_run(&options);
}

const struct command record_command = {
    .name = "record",
    .summary = "Record the branches of a running process or a command",
    .help = help,
    .run = run,
};
