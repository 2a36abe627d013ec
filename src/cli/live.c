#include "cli/live.h"

#include "base/clock.h"
#include "control/preflight.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

struct error *live_parse_duration(const char *option, const char *text, uint64_t *out)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {
        {"us", MICROSECOND}, {"ms", MILLISECOND},  {"s", SECOND},
        {"m", 60 * SECOND},  {"min", 60 * SECOND}, {"h", 3600 * SECOND},
    };
    const double longest = 365.0 * 24 * 3600 * (double)SECOND;
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double number = strtod(text, &end);
    for (size_t i = 0; digits && end == text + digits && i < COUNT_OF(units); i++) {
        double ns = number * (double)units[i].ns;
        if (!strcmp(end, units[i].name) && ns >= MICROSECOND && ns <= longest) {
            *out = (uint64_t)(ns + 0.5);
            return NULL;
        }
    }
    return advise(fail("bad duration '%s' for %s", text, option),
                  "give a positive number and a unit (us, ms, s, m or h), such as 20ms or 1.5s, "
                  "of at most a year");
}

struct error *live_parse_pid(const char *text, pid_t *out)
{
    uint64_t number;
    struct error *error = cli_parse_number("-p", text, 1, INT32_MAX, &number);
    if (error)
        return advise(error, "give one process id, as `pidof -s NAME` prints it");
    *out = (pid_t)number;
    return NULL;
}

struct error *live_open(pid_t pid, struct process *out)
{
    TRY(process_open(pid, out));
    return preflight(out);
}

int live_run_on_pid(const struct command *command, int argc, char **argv,
                    struct error *(*action)(pid_t pid))
{
    static const struct option known[] = {
        {"pid", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    pid_t pid = 0;
    for (int option; (option = getopt_long(argc, argv, ":p:h", known, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(command);
        struct error *error =
            option == 'p' ? live_parse_pid(optarg, &pid) : cli_bad_option(option, argv);
        if (error)
            return cli_misuse(command, error);
    }
    if (!pid || optind < argc)
        return cli_misuse(command,
                          advise(fail("no process is named"), "give -p PID and nothing else"));
    return cli_finish(action(pid));
}
