#include "agent/agent.h"
#include "base/clock.h"
#include "cli/options.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: perch agent [OPTIONS] --exe PATH | --pid-file FILE | --cgroup GROUP...\n"
    "\n"
    "Keeps services under recording, with their children and across their restarts, until it is "
    "told\n"
    "to end. Each period gives a trace, named after the service and the time. To choose a "
    "service's\n"
    "name, put NAME= before its path.\n"
    "\n"
    "Options:\n"
    "      --exe PATH       A service: the processes of this executable, by path or by name\n"
    "      --pid-file FILE  A service: the process that this file names\n"
    "      --cgroup GROUP   A service: those in this group, such as system.slice/nginx.service\n"
    "  -o, --output FOLDER  Keep the traces here (default: /var/lib/perch)\n"
    "      --period TIME    Start a new trace after this long (default: 10m)\n"
    "      --max-disk SIZE  Remove the oldest traces to stay within this (default: 1G)\n"
    "      --budget PERCENT\n"
    "                       The share of each service's CPU time to spend (default: 1%)\n"
    "      --edges          Keep only counts: smaller traces, with no call stacks\n"
    "      --adapt          Run `perch adapt` instead: its traces have findings, and no branches\n"
    "      --clickhouse URL\n"
    "                       Also send each trace's edge counts there, as user CLICKHOUSE_USER "
    "with\n"
    "                       CLICKHOUSE_PASSWORD if those are set. Traces wait out an outage\n"
    "      --host NAME      Send them under this name (default: the host's)\n"
    "  -h, --help           Print this help\n"
    "\n"
    "Examples:\n"
    "  perch agent --exe /usr/sbin/mariadbd\n"
    "  perch agent --pid-file /run/nginx.pid --cgroup db=system.slice/postgresql@15-main.service\n"
    "  perch agent --exe redis-server --clickhouse http://db.example:8123\n";

#define SHORTEST_PERIOD SECOND
#define LEAST_DISK MIB(4)

enum {
    OPTION_SERVICE = 512, /* plus its kind */
    OPTION_PERIOD = OPTION_SERVICE + SERVICE_CGROUP + 1,
    OPTION_MAX_DISK,
    OPTION_CLICKHOUSE,
    OPTION_HOST,
    OPTION_ADAPT,
};

static void settings_free(struct agent_settings *settings)
{
    vec_each (service, &settings->services)
        service_free(service);
    vec_free(&settings->services);
}

static struct error *add_service(struct agent_settings *settings, enum service_kind kind,
                                 const char *text)
{
    struct service service;
    TRY(service_parse(kind, text, &service));
    vec_push(&settings->services, service);
    for (size_t i = 0; i + 1 < settings->services.count; i++)
        if (!strcmp(settings->services.items[i].name, service.name))
            return advise(fail("two services are called %s", service.name),
                          "give one another name, as in NAME=%s", service.path);
    return NULL;
}

static struct error *take_option(int option, char **argv, struct agent_settings *settings)
{
    switch (option) {
    case OPTION_SERVICE ... OPTION_SERVICE + SERVICE_CGROUP:
        return add_service(settings, (enum service_kind)(option - OPTION_SERVICE), optarg);
    case 'o':
        settings->folder = optarg;
        return NULL;
    case OPTION_PERIOD:
        return cli_parse_duration("--period", optarg, &settings->period);
    case OPTION_MAX_DISK:
        if (cli_parse_size(optarg, &settings->most_bytes) && settings->most_bytes >= LEAST_DISK)
            return NULL;
        return advise(fail("bad size '%s' for --max-disk", optarg),
                      "give a number and M, G or T, from 4M up, such as 500M");
    case OPTION_BUDGET:
        return options_parse_budget(optarg, &settings->budget);
    case OPTION_EDGES:
        settings->only_edges = true;
        return NULL;
    case OPTION_ADAPT:
        settings->adapts = true;
        return NULL;
    case OPTION_CLICKHOUSE:
        settings->clickhouse = optarg;
        return NULL;
    case OPTION_HOST:
        settings->host = optarg;
        return NULL;
    default:
        return cli_bad_option(option, argv);
    }
}

static struct error *check_settings(const struct agent_settings *settings, const char *left_over)
{
    if (left_over)
        return advise(fail("unexpected argument '%s'", left_over),
                      "put --exe, --pid-file or --cgroup before each service");
    if (!settings->services.count)
        return advise(fail("no service is named"), "give --exe, --pid-file or --cgroup");
    if (settings->adapts && (settings->only_edges || settings->clickhouse))
        return advise(fail("--adapt counts no edges, for a file or for ClickHouse"),
                      "leave out --edges and --clickhouse");
    if (settings->period < SHORTEST_PERIOD)
        return advise(fail("a period of %s is too short", cli_duration(settings->period).text),
                      "give 1s or more");
    return NULL;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"exe", required_argument, NULL, OPTION_SERVICE + SERVICE_EXECUTABLE},
        {"pid-file", required_argument, NULL, OPTION_SERVICE + SERVICE_PID_FILE},
        {"cgroup", required_argument, NULL, OPTION_SERVICE + SERVICE_CGROUP},
        {"output", required_argument, NULL, 'o'},
        {"period", required_argument, NULL, OPTION_PERIOD},
        {"max-disk", required_argument, NULL, OPTION_MAX_DISK},
        {"budget", required_argument, NULL, OPTION_BUDGET},
        {"edges", no_argument, NULL, OPTION_EDGES},
        {"adapt", no_argument, NULL, OPTION_ADAPT},
        {"clickhouse", required_argument, NULL, OPTION_CLICKHOUSE},
        {"host", required_argument, NULL, OPTION_HOST},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    AUTO(settings_free)
    struct agent_settings settings = {
        .folder = "/var/lib/perch",
        .most_bytes = MIB(1024),
        .period = 600 * SECOND,
        .budget = WHOLE_BUDGET / 100,
        .host = host,
        .voice = {cli_note, cli_finish},
    };
    struct error *error = NULL;
    for (int option; !error && (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(&agent_command);
        error = take_option(option, argv, &settings);
    }
    if (!error)
        error = check_settings(&settings, argv[optind]);
    return error ? cli_misuse(&agent_command, error) : cli_finish(agent_run(&settings));
}

const struct command agent_command = {
    .name = "agent",
    .summary = "Keep recording services, to files and to ClickHouse",
    .help = help,
    .run = run,
};
