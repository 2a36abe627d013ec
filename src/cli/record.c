#include "base/clock.h"
#include "cli/engine.h"
#include "cli/output.h"

#define DEFAULT_WINDOW (25 * MILLISECOND)
#define DEFAULT_PERIOD_IN_WINDOWS 20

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
    "      --edges          Count branches and calls, and keep no order: faster, and a small file\n"
    "      --full           Record every branch, in one window; the target runs slower\n"
    "      --window TIME    Record in windows this long (default 25ms)\n"
    "      --every TIME     One window, at a random moment, in each period this long\n"
    "                       (default 20 times the window)\n"
    "      --burst N        Inside windows or --full, record for N checks...\n"
    "      --skip M         ...then skip M. A check is a call, or a jump that may close a "
    "loop\n" ENGINE_HELP "\n"
    "Examples:\n"
    "  perch record -p \"$(pidof -s mariadbd)\" -d 30s\n"
    "  perch record --children -p \"$(cat /run/nginx.pid)\" -d 30s\n"
    "  perch record -p 1234 --window 20ms --every 1s -o db.trace\n"
    "  perch record --full -- sqlite3 test.db 'select count(*) from t'\n"
    "  perch record --full --burst 100 --skip 9900 -- xz -k big.tar\n";

static struct error *complete_options(struct options *options)
{
    struct settings *settings = &options->settings;
    if (!settings->burst != !settings->skip)
        return advise(fail("--burst and --skip go together"), "try --burst 100 --skip 900");
    if (options->full && (settings->window || settings->every))
        return advise(fail("--full records without windows"), "leave out --window and --every");
    if (options->full)
        return NULL;

    if (!settings->window)
        settings->window =
            settings->every ? MIN(DEFAULT_WINDOW, settings->every / 2) : DEFAULT_WINDOW;
    if (!settings->every)
        settings->every = DEFAULT_PERIOD_IN_WINDOWS * settings->window;
    if (settings->window > settings->every)
        return advise(fail("a window of %s does not fit in a period of %s",
                           cli_duration(settings->window).text, cli_duration(settings->every).text),
                      "make --every longer than --window, or use --full");
    return NULL;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        ENGINE_OPTIONS,
        {"output", required_argument, NULL, 'o'},
        {"edges", no_argument, NULL, OPTION_EDGES},
        {"full", no_argument, NULL, OPTION_FULL},
        {"window", required_argument, NULL, OPTION_WINDOW},
        {"every", required_argument, NULL, OPTION_EVERY},
        {"burst", required_argument, NULL, OPTION_BURST},
        {"skip", required_argument, NULL, OPTION_SKIP},
        {0},
    };
    AUTO(options_free) struct options options = {.settings.duration = NEVER, .path = DEFAULT_PATH};
    struct error *error = options_parse(argc, argv, "+:p:o:d:qh", known, &options);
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
