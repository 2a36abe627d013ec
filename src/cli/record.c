#include "base/clock.h"
#include "base/thread.h"
#include "cli/live.h"
#include "cli/output.h"
#include "cli/status.h"
#include "control/forecast.h"
#include "control/session.h"

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_PATH "perch.trace"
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
    "      --full           Record every branch, in one window; the target runs slower\n"
    "      --window TIME    Record in windows this long (default 25ms)\n"
    "      --every TIME     One window, at a random moment, in each period this long\n"
    "                       (default 20 times the window)\n"
    "      --burst N        Inside windows or --full, record for N checks...\n"
    "      --skip M         ...then skip M. A check is a call, or a jump that may close a loop\n"
    "  -q, --quiet          No status line and no summary\n"
    "  -h, --help           Print this help\n"
    "\n"
    "Examples:\n"
    "  perch record -p \"$(pidof -s mariadbd)\" -d 30s\n"
    "  perch record --children -p \"$(cat /run/nginx.pid)\" -d 30s\n"
    "  perch record -p 1234 --window 20ms --every 1s -o db.trace\n"
    "  perch record --full -- sqlite3 test.db 'select count(*) from t'\n"
    "  perch record --full --burst 100 --skip 9900 -- xz -k big.tar\n";

struct options {
    struct settings settings;
    tid_list pids;
    char **command;
    const char *path;
    bool full;
    bool quiet;
};

static void options_free(struct options *options)
{
    vec_free(&options->pids);
}

enum {
    OPTION_FULL = OPTION_CHILDREN + 1,
    OPTION_WINDOW,
    OPTION_EVERY,
    OPTION_BURST,
    OPTION_SKIP
};

static struct error *apply_option(int option, int argc, char **argv, struct options *options)
{
    const uint64_t most_checks = UINT64_C(1000000000000);
    struct settings *settings = &options->settings;
    switch (option) {
    case 'p':
        return live_parse_pids(argc, argv, &options->pids);
    case OPTION_CHILDREN:
        settings->children = true;
        return NULL;
    case 'o':
        options->path = optarg;
        return NULL;
    case 'd':
        return live_parse_duration("-d", optarg, &settings->duration);
    case 'q':
        options->quiet = true;
        return NULL;
    case OPTION_FULL:
        options->full = true;
        return NULL;
    case OPTION_WINDOW:
        return live_parse_duration("--window", optarg, &settings->window);
    case OPTION_EVERY:
        return live_parse_duration("--every", optarg, &settings->every);
    case OPTION_BURST:
        return cli_parse_number("--burst", optarg, 1, most_checks, &settings->burst);
    case OPTION_SKIP:
        return cli_parse_number("--skip", optarg, 1, most_checks, &settings->skip);
    default:
        return cli_bad_option(option, argv);
    }
}

static struct error *complete_options(struct options *options)
{
    struct settings *settings = &options->settings;
    if (!options->pids.count && !options->command)
        return advise(fail("nothing to record"), "give -p PID, or a command after --");
    if (options->pids.count && options->command)
        return advise(fail("both -p and the command '%s' are given", options->command[0]),
                      "give one of them");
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

/* Waits for the command, which may run on after the recording, and returns its status. */
static int command_status(const struct session_result *result)
{
    int status = result->wait_status;
    if (!result->has_ended && !result->told_to_end) {
        thread_unblock(SIGTERM);
        thread_unblock(SIGHUP);
        /* Orphans that were adopted during the recording must be reaped too. */
        for (pid_t pid = 0; pid >= 0 && pid != result->command;)
            pid = wait(&status);
    } else if (!result->has_ended && !waitpid(result->command, &status, WNOHANG)) {
        cli_warn("the command goes on as pid %d", result->command);
        return EXIT_SUCCESS;
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static struct error *launch_error(const struct options *options, int number)
{
    errno = number;
    return advise(fail_errno("cannot run '%s'", options->command[0]),
                  number == ENOENT ? "check its name and PATH"
                                   : "check that it is an executable file");
}

static struct error *clean_up(struct process *process)
{
    enum leftovers leftovers;
    TRY(session_clean(process, &leftovers));
    if (leftovers == LEFTOVERS_KEPT)
        cli_warn(
            "a thread of pid %d still holds the cache of a killed perch, and may show as a gap",
            process->pid);
    return NULL;
}

/* If one of them will not do, none is touched. */
static struct error *prepare_processes(const tid_list *pids, process_list *out)
{
    AUTO(mem_drop) unsigned *caveats = mem_zeroed(pids->count, sizeof *caveats);
    for (size_t i = 0; i < pids->count; i++) {
        vec_push(out, NO_PROCESS);
        TRY(process_open(pids->items[i], &out->items[i]));
        TRY(forecast(&out->items[i], &caveats[i]));
    }
    for (size_t i = 0; i < pids->count; i++)
        if (caveats[i] & CAVEAT_LEFTOVERS)
            TRY(clean_up(&out->items[i]));
    return NULL;
}

struct display {
    struct status_line line;
    struct output *output;
};

static void on_progress(void *context, const struct progress *progress)
{
    struct display *display = context;
    if (progress->windows)
        output_keep(display->output);
    status_update(&display->line, progress);
}

static bool have_children(const tid_list *pids)
{
    AUTO(tid_list_free) tid_list all = {0};
    vec_each (pid, pids)
        vec_push(&all, *pid);
    live_add_descendants(&all);
    return all.count > pids->count;
}

static int record(const struct options *options)
{
    AUTO(processes_close) process_list processes = {0};
    AUTO(output_close) struct output output = {.fd = -1};
    struct error *error = prepare_processes(&options->pids, &processes);
    if (!error)
        error = output_open(options->path, &output);
    if (error)
        return cli_finish(error);

    /* A command has the terminal to itself. */
    struct display display = {.output = &output};
    display.line.is_live = !options->quiet && options->pids.count && isatty(STDERR_FILENO);
    struct session_request request = {
        .settings = &options->settings,
        .processes = &processes,
        .command = options->command,
        .output = output.fd,
        .output_path = options->path,
        .on_progress = on_progress,
        .context = &display,
    };
    struct session_result result;
    error = session_record(&request, &result);
    status_clear(&display.line);

    status_tell_notices(&result.progress);
    if (!error && result.launch_errno)
        error = launch_error(options, result.launch_errno);
    if (!error || result.progress.windows)
        output_keep(&output);
    if (!error && !options->quiet) {
        result.progress.file_bytes = MAX(result.progress.file_bytes, output_size(&output));
        status_summarise(&result.progress, options->path, !strcmp(options->path, DEFAULT_PATH));
        if (!options->settings.children && have_children(&options->pids))
            fputs("  its child processes were not recorded; --children includes them\n", stderr);
    }
    int own_status = cli_finish(error);
    thread_unblock(SIGTSTP);
    int status = result.command ? command_status(&result) : EXIT_SUCCESS;
    return status ? status : own_status;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        {"pid", required_argument, NULL, 'p'},
        {"children", no_argument, NULL, OPTION_CHILDREN},
        {"output", required_argument, NULL, 'o'},
        {"duration", required_argument, NULL, 'd'},
        {"full", no_argument, NULL, OPTION_FULL},
        {"window", required_argument, NULL, OPTION_WINDOW},
        {"every", required_argument, NULL, OPTION_EVERY},
        {"burst", required_argument, NULL, OPTION_BURST},
        {"skip", required_argument, NULL, OPTION_SKIP},
        {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    AUTO(options_free) struct options options = {.settings.duration = NEVER, .path = DEFAULT_PATH};
    struct error *error = NULL;
    for (int option;
         !error && (option = getopt_long(argc, argv, "+:p:o:d:qh", known, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(&record_command);
        error = apply_option(option, argc, argv, &options);
    }
    options.command = optind < argc ? argv + optind : NULL;
    if (!error)
        error = complete_options(&options);
    return error ? cli_misuse(&record_command, error) : record(&options);
}

const struct command record_command = {
    .name = "record",
    .summary = "Record the branches of a running process or a command",
    .help = help,
    .run = run,
};
