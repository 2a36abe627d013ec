#include "cli/live.h"

#include "control/recording.h"
#include "target/family.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SEPARATORS ", \t\r\n"
#define PID_REMEDY "give process ids, as `pidof NAME` prints them"

static struct error *add_pid(const char *text, tid_list *pids)
{
    uint64_t number;
    struct error *error = cli_parse_number("-p", text, 1, INT32_MAX, &number);
    if (error)
        return advise(error, PID_REMEDY);
    vec_each (pid, pids)
        if (*pid == (pid_t)number)
            return NULL;
    if (pids->count == MAX_PROCESSES)
        return advise(fail("-p names more than %d processes", MAX_PROCESSES), "name fewer");
    vec_push(pids, (pid_t)number);
    return NULL;
}

static struct error *add_pids(const char *list, tid_list *pids)
{
    AUTO(mem_drop) char *copy = text_copy(list);
    char *rest;
    const char *word = strtok_r(copy, SEPARATORS, &rest);
    if (!word)
        return advise(fail("-p names no process"), PID_REMEDY);
    for (; word; word = strtok_r(NULL, SEPARATORS, &rest))
        TRY(add_pid(word, pids));
    return NULL;
}

static bool is_list_of_numbers(const char *text)
{
    return text[0] && !text[strspn(text, "0123456789" SEPARATORS)];
}

struct error *live_parse_pids(int argc, char **argv, tid_list *pids)
{
    TRY(add_pids(optarg, pids));
    while (optind < argc && is_list_of_numbers(argv[optind]))
        TRY(add_pids(argv[optind++], pids));
    return NULL;
}

void live_add_descendants(tid_list *pids)
{
    struct family family = {0};
    vec_each (pid, pids)
        family_add(&family, *pid);
    family_find_new(&family, pids);
    family_free(&family);
}

/* Those after the named ones were merely found, and may have ended since. */
static int run_on_each(const tid_list *pids, size_t named, live_action *action)
{
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < pids->count; i++) {
        AUTO(process_close) struct process process = NO_PROCESS;
        struct error *error = process_open(pids->items[i], &process);
        if (!error)
            error = action(&process, i < named);
        if (i < named || (error && process_live_thread(&process)))
            status |= cli_finish(error);
        else
            error_free(error);
    }
    return status;
}

int live_run_on_processes(const struct command *command, int argc, char **argv, live_action *action)
{
    static const struct option known[] = {
        {"pid", required_argument, NULL, 'p'},
        {"children", no_argument, NULL, OPTION_CHILDREN},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    AUTO(tid_list_free) tid_list pids = {0};
    bool children = false;
    for (int option; (option = getopt_long(argc, argv, "+:p:h", known, NULL)) != -1;) {
        struct error *error = NULL;
        if (option == 'h')
            return cli_help(command);
        if (option == OPTION_CHILDREN)
            children = true;
        else
            error =
                option == 'p' ? live_parse_pids(argc, argv, &pids) : cli_bad_option(option, argv);
        if (error)
            return cli_misuse(command, error);
    }
    if (!pids.count || optind < argc)
        return cli_misuse(command,
                          advise(fail("no process is named"), "give -p PID and no other argument"));
    size_t named = pids.count;
    if (children)
        live_add_descendants(&pids);
    return run_on_each(&pids, named, action);
}
