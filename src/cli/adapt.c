#include "adapt/adapt.h"
#include "arch/arch.h"
#include "cli/findings.h"
#include "cli/options.h"
#include "cli/output.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static const char help[] =
    "Usage: perch adapt [OPTIONS] -p PID...\n"
    "       perch adapt [OPTIONS] --replay FILE\n"
    "\n"
    "Watches a service, notices when its behaviour changes, traces only the suspects, and says\n"
    "what it found. It needs two seconds of usual behaviour first. It ends after the duration, at\n"
    "Ctrl-C, or when the target exits.\n"
    "\n"
    "Options:\n"
    "  -p, --pid PID...     Watch these processes as one service\n"
    "      --children       And their descendants, present and future\n"
    "  -d, --duration TIME  Watch for this long, such as 30s or 2h\n"
    "  -o, --output FILE    Write here (default perch.trace); an existing file becomes FILE.old\n"
    "      --budget PERCENT\n"
    "                       The share of the target's CPU time to spend (default 1%)\n"
    "      --latency-file FILE\n"
    "                       The last number in this file is a latency, and so a sign of stress\n"
    "      --latency-command COMMAND\n"
    "                       Likewise what this prints; if it ends, it is run again each second\n"
    "      --interval TIME  Sample stacks this often (default 10ms)\n"
    "      --depth N        Keep this many frames of each (default 20)\n"
    "      --no-probes      Never stop the target for probes or branches\n"
    "      --branches FOLDER\n"
    "                       Keep the traces of branches beneath culprits here\n"
    "      --top PERCENT    Forecast this share of the functions (default 5%)\n"
    "      --rule RULE      Forecast by arima (the default), or cv for the coefficient of "
    "variation\n"
    "      --false-alarms N\n"
    "                       Learn the threshold that gives this many in an hour (default 0.25)\n"
    "      --beta SCORE     Or fix it, in standard deviations\n"
    "      --replay FILE    Judge an earlier run anew; the four options above may differ\n"
    "      --json           Print one JSON object\n"
    "  -q, --quiet          Print nothing but that\n"
    "  -h, --help           Print this help\n"
    "\n"
    "Examples:\n"
    "  perch adapt -p \"$(pidof -s mariadbd)\"\n"
    "  perch adapt --children -p \"$(cat /run/nginx.pid)\" -d 10m --json | jq '.findings[0]'\n"
    "  perch adapt --replay perch.trace --rule cv --beta 5\n"
    "  perch report --html\n";

enum {
    OPTION_LATENCY_FILE = 600,
    OPTION_LATENCY_COMMAND,
    OPTION_INTERVAL,
    OPTION_DEPTH,
    OPTION_NO_PROBES,
    OPTION_BRANCHES,

    /* These go with a replay too. */
    OPTION_TOP,
    OPTION_RULE,
    OPTION_FALSE_ALARMS,
    OPTION_BETA,
    OPTION_REPLAY,
    OPTION_JSON,

    SHOWN_FINDINGS = 20
};

struct adapt_request {
    struct adapt_settings settings;
    struct second_thoughts thoughts;
    tid_list pids;
    const char *path;
    const char *replay;
    bool is_live; /* some option is only for a run */
    bool as_json;
    bool is_quiet;
};

static void request_free(struct adapt_request *request)
{
    vec_free(&request->pids);
}

static struct error *parse_real(const char *option, const char *unit, double least, double most,
                                double *out)
{
    size_t digits = strspn(optarg, "0123456789.");
    char *end;
    *out = strtod(optarg, &end);
    if (digits && end == optarg + digits && !strcmp(end, unit) && *out >= least && *out <= most)
        return NULL;
    return advise(fail("bad value '%s' for %s", optarg, option), "give a number from %g%s to %g%s",
                  least, unit, most, unit);
}

static struct error *take_criterion(int option, struct second_thoughts *thoughts)
{
    if (option == OPTION_BETA)
        return parse_real("--beta", "", 1, 1000, &thoughts->beta);
    if (option == OPTION_FALSE_ALARMS)
        return parse_real("--false-alarms", "", 0.001, 100, &thoughts->false_alarms);
    if (option == OPTION_TOP) {
        TRY(parse_real("--top", "%", 0.01, 100, &thoughts->top));
        thoughts->top /= 100;
        return NULL;
    }
    if (strcmp(optarg, "arima") != 0 && strcmp(optarg, "cv") != 0)
        return advise(fail("unknown rule '%s'", optarg), "give arima or cv");
    thoughts->rule = *optarg == 'a' ? RULE_ARIMA : RULE_VARIATION;
    return NULL;
}

static struct error *take_sampling(int option, struct journal_settings *settings)
{
    if (option == OPTION_DEPTH) {
        uint64_t depth;
        TRY(cli_parse_number("--depth", optarg, 1, JOURNAL_MOST_DEPTH, &depth));
        settings->depth = (uint32_t)depth;
        return NULL;
    }
    TRY(cli_parse_duration("--interval", optarg, &settings->interval));
    if (settings->interval < MILLISECOND || settings->interval > 100 * MILLISECOND)
        return advise(fail("bad value '%s' for --interval", optarg), "give from 1ms to 100ms");
    return NULL;
}

static struct error *take_option(int option, int argc, char **argv, struct adapt_request *request)
{
    struct adapt_settings *settings = &request->settings;
    request->is_live |= option < OPTION_TOP && option != 'q';
    switch (option) {
    case 'p':
        return live_parse_pids(argc, argv, &request->pids);
    case 'd':
        return cli_parse_duration("-d", optarg, &settings->duration);
    case OPTION_BUDGET:
        return options_parse_budget(optarg, &settings->budget);
    case OPTION_INTERVAL ... OPTION_DEPTH:
        return take_sampling(option, &settings->journal);
    case OPTION_TOP ... OPTION_BETA:
        return take_criterion(option, &request->thoughts);
    case 'o':
        request->path = optarg;
        break;
    case 'q':
        request->is_quiet = true;
        break;
    case OPTION_CHILDREN:
        settings->children = true;
        break;
    case OPTION_LATENCY_FILE:
        settings->latency_path = optarg;
        break;
    case OPTION_LATENCY_COMMAND:
        settings->latency_command = optarg;
        break;
    case OPTION_NO_PROBES:
        settings->never_intrudes = true;
        break;
    case OPTION_BRANCHES:
        settings->branch_folder = optarg;
        break;
    case OPTION_REPLAY:
        request->replay = optarg;
        break;
    case OPTION_JSON:
        request->as_json = true;
        break;
    default:
        return cli_bad_option(option, argv);
    }
    return NULL;
}

static struct error *check_request(const struct adapt_request *request, const char *left_over)
{
    if (left_over)
        return advise(fail("unexpected argument '%s'", left_over),
                      "start the program by itself, and give -p PID");
    if (request->replay && request->is_live)
        return advise(fail("a replay can only judge anew what was seen"),
                      "with --replay, give only --top, --rule, --false-alarms, --beta and --json");
    if (!request->replay && !request->pids.count)
        return advise(fail("no process is named"), "give -p PID, or --replay FILE");
    if (request->thoughts.beta >= 0 && request->thoughts.false_alarms >= 0)
        return advise(fail("--beta fixes the threshold, and --false-alarms learns it"),
                      "give one of them");
    if (request->settings.latency_path && request->settings.latency_command)
        return advise(fail("both --latency-file and --latency-command are given"),
                      "give one of them");
    return NULL;
}

static struct error *show(const struct adapt_request *request, const struct findings *findings)
{
    if (request->as_json)
        findings_print_json(findings, 0);
    else if (!request->is_quiet)
        findings_print(findings, SHOWN_FINDINGS);
    return cli_flush_output();
}

static struct error *replay(const struct adapt_request *request)
{
    AUTO(trace_drop) struct trace *trace = NULL;
    AUTO(findings_drop) struct findings findings = {0};
    TRY(trace_open(request->replay, DETAIL_COUNTS, &trace));
    TRY(findings_replay(trace, request->thoughts, &findings));
    return show(request, &findings);
}

static void tell_note(const char *note)
{
    cli_warn("%s", note);
}

static void tell_alarm(const struct journal *journal, const struct finding *finding)
{
    AUTO(mem_drop) char *culprit = finding_culprit(journal, finding);
    cli_note("looking into %s: %.2f threads %s, where %.2f were forecast", culprit,
             finding->assessment.load, activity_name(finding->assessment.suspect.activity),
             finding->assessment.forecast);
}

static struct error *watch(const struct adapt_request *request)
{
    AUTO(findings_drop)
    struct findings findings = {.criteria = request->settings.journal.criteria,
                                .is_complete = true};
    AUTO(adapt_drop) struct adapt *adapt = NULL;
    AUTO(output_close) struct output output = {.fd = -1};
    TRY(adapt_open(&request->settings, &request->pids, &adapt));
    TRY(output_open(request->path, &output));
    findings.recording = (struct trace_recording){
        .recorder = "perch " PERCH_VERSION,
        .cpu = arch->isa->name,
        .time = clock_now(),
        .wall_time = clock_read(CLOCK_REALTIME),
        .budget = request->settings.budget,
    };
    TRY(trace_writer_open(fcntl(output.fd, F_DUPFD_CLOEXEC, 0), request->path, &findings.recording,
                          &findings.journal.writer));
    output_keep(&output);

    if (!request->is_quiet)
        cli_note("watching; Ctrl-C ends that, and shows the findings");
    findings.judge = judge_new(&findings.journal, &findings.criteria);
    struct adapt_voice voice = {tell_note, request->is_quiet ? NULL : tell_alarm};
    struct adapt_totals totals = adapt_run(adapt, &findings.journal, findings.judge, &voice);
    findings.cost = totals.cost;
    findings.verdict = judge_conclude(findings.judge);
    AUTO(error_drop)
    struct error *error = trace_writer_close(TAKE(findings.journal.writer), &totals.ending);
    TRY(show(request, &findings));
    return TAKE(error);
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        {"pid", required_argument, NULL, 'p'},
        {"children", no_argument, NULL, OPTION_CHILDREN},
        {"duration", required_argument, NULL, 'd'},
        {"output", required_argument, NULL, 'o'},
        {"budget", required_argument, NULL, OPTION_BUDGET},
        {"latency-file", required_argument, NULL, OPTION_LATENCY_FILE},
        {"latency-command", required_argument, NULL, OPTION_LATENCY_COMMAND},
        {"interval", required_argument, NULL, OPTION_INTERVAL},
        {"depth", required_argument, NULL, OPTION_DEPTH},
        {"no-probes", no_argument, NULL, OPTION_NO_PROBES},
        {"branches", required_argument, NULL, OPTION_BRANCHES},
        {"top", required_argument, NULL, OPTION_TOP},
        {"rule", required_argument, NULL, OPTION_RULE},
        {"false-alarms", required_argument, NULL, OPTION_FALSE_ALARMS},
        {"beta", required_argument, NULL, OPTION_BETA},
        {"replay", required_argument, NULL, OPTION_REPLAY},
        {"json", no_argument, NULL, OPTION_JSON},
        {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const struct criteria usual = {RULE_ARIMA, .false_alarms = 0.25, .top = 0.05};
    AUTO(request_free)
    struct adapt_request request = {
        .settings = {{.interval = 10 * MILLISECOND, .depth = 20}, WHOLE_BUDGET / 100, NEVER},
        .thoughts = NO_SECOND_THOUGHTS,
        .path = DEFAULT_PATH,
    };
    struct error *error = NULL;
    for (int option;
         !error && (option = getopt_long(argc, argv, "+:p:d:o:qh", known, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(&adapt_command);
        error = take_option(option, argc, argv, &request);
    }
    if (!error)
        error = check_request(&request, argv[optind]);
    if (error)
        return cli_misuse(&adapt_command, error);
    signal(SIGPIPE, SIG_IGN);
    request.settings.journal.criteria = criteria_revised(usual, request.thoughts);
    return cli_finish(request.replay ? replay(&request) : watch(&request));
}

const struct command adapt_command = {
    .name = "adapt",
    .summary = "Watch a service, and trace only where its behaviour changes",
    .help = help,
    .run = run,
};
