#include "cli/options.h"

#include <ctype.h>
#include <string.h>

static struct error *parse_cache_size(const char *text, uint64_t *out)
{
    static const char units[] = "KMG";
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double bytes = strtod(text, &end);
    bool is_number = digits && end == text + digits;
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bytes *= (double)(KIB(1) << (10 * (unit - units)));
        end++;
    }
    if (!is_number || *end || bytes < (double)KIB(256) || bytes > (double)MIB(1024))
        return advise(fail("bad size '%s' for --cache-size", text),
                      "give a number and K, M or G, from 256K to 1G, such as 16M");
    *out = (uint64_t)bytes;
    return NULL;
}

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
    case 'h':
        options->wants_help = true;
        return NULL;
    case OPTION_CACHE_SIZE:
        return parse_cache_size(optarg, &settings->cache_size);
    case OPTION_COLD:
        settings->is_cold = true;
        return NULL;
    case OPTION_EDGES:
        settings->tool = TOOL_EDGES;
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

struct error *options_parse(int argc, char **argv, const char *letters, const struct option *known,
                            struct options *options)
{
    for (int option; (option = getopt_long(argc, argv, letters, known, NULL)) != -1;) {
        TRY(apply_option(option, argc, argv, options));
        if (options->wants_help)
            return NULL;
    }
    options->command = optind < argc ? argv + optind : NULL;
    if (!options->pids.count && !options->command)
        return advise(fail("nothing to %s", argv[0]), "give -p PID, or a command after --");
    if (options->pids.count && options->command)
        return advise(fail("both -p and the command '%s' are given", options->command[0]),
                      "give one of them");
    return NULL;
}

void options_free(struct options *options)
{
    vec_free(&options->pids);
}
