#include "cli/engine.h"

#include "base/thread.h"
#include "cli/caller.h"
#include "cli/output.h"
#include "cli/status.h"
#include "control/forecast.h"
#include "control/session.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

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
    struct output *tools_output;
};

static void on_progress(void *context, const struct progress *progress)
{
    struct display *display = context;
    if (progress->windows) {
        output_keep(display->output);
        output_keep(display->tools_output);
    }
    status_update(&display->line, progress);
    caller_update(progress);
}

static bool have_children(const tid_list *pids)
{
    AUTO(tid_list_free) tid_list all = {0};
    vec_each (pid, pids)
        vec_push(&all, *pid);
    live_add_descendants(&all);
    return all.count > pids->count;
}

static void summarise(const struct options *options, const struct progress *progress)
{
    bool records = options->settings.tool != TOOL_NONE;
    if (records)
        status_summarise(progress, &options->settings, options->path);
    else
        status_summarise_run(progress);
    if (!options->settings.children && have_children(&options->pids))
        fprintf(stderr, "  its child processes %s; --children includes them\n",
                records ? "were not recorded" : "ran natively");
}

static struct error *open_trace(const char *path, int *fd)
{
    struct output output = {.fd = -1};
    TRY(output_open(path, &output));
    output_keep(&output);
    *fd = output.fd;
    return NULL;
}

int engine_run(const struct options *options)
{
    AUTO(processes_close) process_list processes = {0};
    AUTO(output_close) struct output output = {.fd = -1};
    AUTO(output_close) struct output tools_output = {.fd = -1};
    struct settings settings = options->settings;
    settings.tools = &options->tools;
    struct error *error = prepare_processes(&options->pids, &processes);
    if (!error)
        error = output_open(options->path, &output);
    if (!error && options->tools_output)
        error = output_open(options->tools_output, &tools_output);
    if (error)
        return cli_finish(error);

    /* A command has the terminal to itself, and so have tools. */
    struct display display = {{.tool = settings.tool}, &output, &tools_output};
    display.line.is_live =
        !options->quiet && options->pids.count && !options->tools.count && isatty(STDERR_FILENO);
    struct session_request request = {
        .settings = &settings,
        .processes = &processes,
        .command = options->command,
        .output = output.fd,
        .output_path = options->path,
        .tools_output = tools_output.fd,
        .open_trace = open_trace,
        .on_progress = on_progress,
        .context = &display,
    };
    struct session_result result;
    error = session_record(&request, &result);
    status_clear(&display.line);
    caller_update(&result.progress);

    status_tell_notices(&result.progress);
    if (result.launch_errno) {
        error_free(error); /* a tool has found nothing */
        error = launch_error(options, result.launch_errno);
    }
    if (!error || result.progress.windows) {
        output_keep(&output);
        output_keep(&tools_output);
    }
    result.progress.file_bytes = MAX(result.progress.file_bytes, output_size(&output));
    if (!error && !options->quiet)
        summarise(options, &result.progress);
    int own_status = cli_finish(error);
    thread_unblock(SIGTSTP);
    int status = result.command ? command_status(&result) : EXIT_SUCCESS;
    return result.progress.exit_status ?: status ?: own_status;
}
