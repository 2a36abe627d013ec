#include "cli/options.h"
#include "cli/output.h"
#include "cli/status.h"
#include "control/remote.h"

#include <inttypes.h>
#include <stdio.h>

static const char help[] =
    "Usage: perch adjust [FILE | -p PID] [OPTIONS]\n"
    "\n"
    "Changes the budget, windows or bursts of a running `perch record`, and shows them and its\n"
    "cost so far. FILE is the trace that it writes (default perch.trace).\n"
    "\n"
    "Options:\n"
    "  -p, --pid PID        The recording of this process; or the pid of perch itself\n"
    "      --budget PERCENT\n"
    "                       Adapt the windows to cost this much from now on\n"
    "      --window TIME    Fixed windows this long (default 25ms)...\n"
    "      --every TIME     ...one in each period this long (default 20 times the window)\n"
    "      --burst N        Inside windows, record for N checks...\n"
    "      --skip M         ...then skip M\n"
    "      --no-bursts      Record all of each window\n"
    "  -h, --help           Print this help\n"
    "\n"
    "Examples:\n"
    "  perch adjust\n"
    "  perch adjust db.trace --budget 5%\n"
    "  perch adjust -p 1234 --window 20ms --every 1s --no-bursts\n";

static void show(const struct remote_reply *reply)
{
    const struct dials *dials = &reply->dials;
    AUTO(mem_drop) char *cost = status_describe_cost(reply->cost);
    if (dials->budget)
        printf("Budget     %g%%\n", 100.0 * (double)dials->budget / WHOLE_BUDGET);
    else
        puts("Budget     none");
    if (dials->window)
        printf("Windows    %s every %s%s\n", cli_duration(dials->window).text,
               cli_duration(dials->every).text, dials->budget ? ", for now" : "");
    else
        puts("Windows    one, for the whole recording");
    if (dials->burst)
        printf("Bursts     record %" PRIu64 " checks, skip %" PRIu64 "\n", dials->burst,
               dials->skip);
    else
        puts("Bursts     none");
    printf("Recorded   %s, %" PRIu64 " window%s\n", cli_duration(reply->elapsed).text,
           reply->windows, reply->windows == 1 ? "" : "s");
    printf("Cost       %s\n", cost);
    if (reply->verdict == REMOTE_PENDING)
        puts("These dials take effect after the window that is under way.");
}

static struct error *adjust(const struct options *options)
{
    struct remote_reply reply;
    struct dials dials = dials_of(&options->settings);
    const char *path = options->command ? options->command[0] : DEFAULT_PATH;
    TRY(options->pids.count ? remote_ask_by_pid(options->pids.items[0], dials, &reply)
                            : remote_ask_by_file(path, dials, &reply));
    show(&reply);
    return cli_flush_output();
}

static struct error *complete_options(struct options *options)
{
    size_t named = options->pids.count;
    for (char **word = options->command; word && *word; word++)
        named++;
    if (named > 1)
        return advise(fail("more than one recording is named"), "give one FILE or one -p PID");
    return options_complete_dials(options);
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        DIAL_OPTIONS,
        {"pid", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    AUTO(options_free) struct options options = {0};
    struct error *error = options_parse(argc, argv, ":p:h", known, &options);
    if (options.wants_help)
        return cli_help(&adjust_command);
    if (!error)
        error = complete_options(&options);
    return error ? cli_misuse(&adjust_command, error) : cli_finish(adjust(&options));
}

const struct command adjust_command = {
    .name = "adjust",
    .summary = "Show or change the budget, windows and bursts of a running recording",
    .help = help,
    .run = run,
};
