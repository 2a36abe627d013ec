#include "cli/options.h"

#include "base/clock.h"
#include "cache/geometry.h"
#include "control/governor.h"

#include <string.h>

#define DEFAULT_WINDOW (25 * MILLISECOND)
#define DEFAULT_PERIOD_IN_WINDOWS 20

struct error *options_parse_budget(const char *text, uint64_t *out)
{
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double parts = strtod(text, &end) * WHOLE_BUDGET / 100 + 0.5;
    if (!digits || end != text + digits || strcmp(end, "%") != 0 || parts < LEAST_BUDGET ||
        parts >= WHOLE_BUDGET + 1)
        return advise(fail("bad value '%s' for --budget", text),
                      "give a percentage from 0.01%% to 100%%, with its sign, such as 0.5%%");
    *out = (uint64_t)parts;
    return NULL;
}

static struct error *parse_cache_size(const char *text, uint64_t *out)
{
    if (!cli_parse_size(text, out) || *out < SMALLEST_CACHE || *out > MIB(1024))
        return advise(fail("bad size '%s' for --cache-size", text),
                      "give a number and K, M or G, from 1M to 1G, such as 16M");
    return NULL;
}

static struct error *parse_jit_mode(const char *text, enum jit_mode *out)
{
    static const char *const names[] = {[JIT_INFER] = "infer",
                                        [JIT_CHECK] = "check",
                                        [JIT_BARRIER] = "barrier",
                                        [JIT_PAGES] = "pages"};
    for (*out = 0; *out < COUNT_OF(names); ++*out)
        if (!strcmp(text, names[*out]))
            return NULL;
    return advise(fail("bad mode '%s' for --jit", text), "give infer, check, barrier or pages");
}

/* Commas part the options; two stand for one. */
static struct error *parse_tool(const char *text, tool_requests *tools)
{
    struct tool_request tool = {0};
    for (const char *at = text;; at++) {
        char *word = mem_zeroed(strlen(at) + 1, 1);
        for (char *to = word; *at && (*at != ',' || at[1] == ','); at += 1 + (*at == ','))
            *to++ = *at;
        if (tool.name)
            vec_push(&tool.options, word);
        else
            tool.name = word;
        if (!*at)
            break;
    }
    vec_push(tools, tool);
    return tool.name[0] ? NULL
                        : advise(fail("-t names no tool"), "give a name or a path, such as -t mix");
}

struct error *options_apply(int option, int argc, char **argv, struct options *options)
{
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
    case 't':
        return parse_tool(optarg, &options->tools);
    case OPTION_TOOL_JSON:
        vec_push(&options->for_tools.options, text_copy("json"));
        return NULL;
    case OPTION_SUPPRESSIONS:
        vec_push(&options->for_tools.options, text_format("suppressions=%s", optarg));
        return NULL;
    case OPTION_ERROR_EXITCODE:
        vec_push(&options->for_tools.options, text_format("error-exitcode=%s", optarg));
        return NULL;
    case OPTION_IN:
        settings->trigger = optarg;
        return NULL;
    case OPTION_SLOWER_THAN:
        return cli_parse_duration("--slower-than", optarg, &settings->slower_than);
    case 'd':
        return cli_parse_duration("-d", optarg, &settings->duration);
    case 'q':
        options->quiet = true;
        return NULL;
    case 'h':
        options->wants_help = true;
        return NULL;
    case OPTION_CACHE_SIZE:
        return parse_cache_size(optarg, &settings->cache_size);
    case OPTION_COLD:
        settings->is_cold = true;
        return NULL;
    case OPTION_JIT:
        return parse_jit_mode(optarg, &settings->jit);
    case OPTION_EDGES:
        settings->tool = TOOL_EDGES;
        return NULL;
    case OPTION_TIMESTAMPS:
        settings->timestamps = true;
        return NULL;
    case OPTION_REFERENCES:
        return parse_tool("references", &options->tools);
    case OPTION_FULL:
        options->full = true;
        return NULL;
    case OPTION_BUDGET:
        return options_parse_budget(optarg, &settings->budget);
    case OPTION_NO_BURSTS:
        options->no_bursts = true;
        return NULL;
    case OPTION_WINDOW:
        return cli_parse_duration("--window", optarg, &settings->window);
    case OPTION_EVERY:
        return cli_parse_duration("--every", optarg, &settings->every);
    case OPTION_BURST:
        return cli_parse_number("--burst", optarg, 1, MOST_CHECKS, &settings->burst);
    case OPTION_SKIP:
        return cli_parse_number("--skip", optarg, 1, MOST_CHECKS, &settings->skip);
    default:
        return cli_bad_option(option, argv);
    }
}

struct error *options_parse(int argc, char **argv, const char *letters, const struct option *known,
                            struct options *options)
{
    for (int option; (option = getopt_long(argc, argv, letters, known, NULL)) != -1;) {
        TRY(options_apply(option, argc, argv, options));
        if (options->wants_help)
            return NULL;
    }
    options->command = optind < argc ? argv + optind : NULL;
    return NULL;
}

struct error *options_check_target(const struct options *options)
{
    if (!options->pids.count && !options->command)
        return advise(fail("no process or command is named"), "give -p PID, or a command after --");
    if (options->pids.count && options->command)
        return advise(fail("both -p and the command '%s' are given", options->command[0]),
                      "give one of them");
    return NULL;
}

struct error *options_complete_dials(struct options *options)
{
    struct settings *settings = &options->settings;
    bool has_windows = settings->window || settings->every;
    if (!settings->burst != !settings->skip)
        return advise(fail("--burst and --skip go together"), "try --burst 100 --skip 900");
    if (settings->burst && options->no_bursts)
        return advise(fail("both --burst and --no-bursts are given"), "give one of them");
    if (options->full && has_windows)
        return advise(fail("--full records without windows"), "leave out --window and --every");
    if (settings->budget && (options->full || has_windows))
        return advise(fail("--budget chooses the windows itself"),
                      "leave out either --budget or %s",
                      options->full ? "--full" : "--window and --every");
    settings->are_bursts_fixed = settings->burst || options->no_bursts;
    if (!has_windows)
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

struct error *options_complete_run(struct options *options)
{
    TRY(options_check_target(options));
    TRY(options_complete_dials(options));
    if (options->for_tools.options.count && !options->tools.count)
        return advise(fail("--json, --suppressions and --error-exitcode are for a tool"),
                      "name one, as in -t memcheck");
    vec_each (tool, &options->tools)
        vec_each (option, &options->for_tools.options)
            vec_push(&tool->options, text_copy(*option));
    options->tools_output = options->path;
    options->path = "/dev/null";
    options->settings.may_end_early = options->command || options->settings.duration == NEVER;
    if (options->settings.budget)
        governor_begin(&options->settings, options->command);
    return NULL;
}

static void tool_request_free(struct tool_request *tool)
{
    vec_each (option, &tool->options)
        free(*option);
    vec_free(&tool->options);
    free(tool->name);
}

void options_free(struct options *options)
{
    vec_each (tool, &options->tools)
        tool_request_free(tool);
    tool_request_free(&options->for_tools);
    vec_free(&options->tools);
    vec_free(&options->pids);
}
