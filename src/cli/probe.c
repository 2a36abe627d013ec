#include "base/clock.h"
#include "cli/engine.h"

#include <ctype.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>
#include <wordexp.h>

#define LARGEST_FILE KIB(256) /* the tool has a lower limit, on the text */

enum {
    OPTION_STRLEN = OPTION_SLOWER_THAN + 1,
    MOST_PARAMETERS = 256,
    OPERAND = 1, /* getopt's code for what is no option */
};

static const char help[] =
    "Usage: perch probe [OPTIONS] -p PID... (-e SCRIPT | FILE) [PARAMETER...]\n"
    "       perch probe [OPTIONS] (-e SCRIPT | FILE) [PARAMETER...] -- COMMAND...\n"
    "\n"
    "Runs a script in the user-space part of bpftrace's language, and prints its maps at the end.\n"
    "A script is a list of: [NAME =] [once] [disabled] PROBE,... [/CONDITION/] { STATEMENT;... }\n"
    "\n"
    "Language:\n"
    "  probes     uprobe:MODULE:FUNCTION  uretprobe:MODULE:FUNCTION  usdt:MODULE:PROVIDER:NAME\n"
    "             line:MODULE:FILE:LINE  interval:s:1  BEGIN  END\n"
    "  values     argN sargN retval pid tid comm nsecs elapsed rand func probe ustack $1 $#\n"
    "             $variable @map[KEY,...] str() strncmp() strcontains() usym() reg()\n"
    "  for maps   count() sum() min() max() avg() stats() hist() lhist()\n"
    "  statements if else unroll return printf() print() time() delete() clear() zero() exit()\n"
    "             enable(NAME) disable(NAME)\n"
    "\n"
    "Options:\n"
    "  -e, --script SCRIPT  Take the script from here, not from a file or, for -, standard input\n"
    "  -p, --pid PID...     Attach to these processes and all their threads\n"
    "  -c, --command LINE   Run this command, split into words as by a shell\n"
    "      --children       Take in their descendants too\n"
    "  -o, --output FILE    Write the output here; an existing file becomes FILE.old\n"
    "      --strlen BYTES   The size of strings, from 16 to 1024 (default 64)\n"
    "  -d, --duration TIME  Leave after this long, such as 500ms, 10s or 2m\n" SAMPLING_HELP
        ENGINE_HELP "\n"
    "Examples:\n"
    "  perch probe -e 'uprobe:libc:malloc { @bytes = hist(arg0); }' -- ls -l\n"
    "  perch probe -p 1234 -d 10s -e 'uprobe:libc:write /arg0 > 2/ { @[ustack(5)] = count(); }'\n"
    "  perch probe -p \"$(pidof -s mariadbd)\" latency.bt dispatch_command\n";

struct invocation {
    struct options options;
    const char *script;
    const char *string_size;
    VEC(const char *) operands;
    wordexp_t words;
    /* Numbers that follow both the script and a pid might be meant as parameters. */
    bool has_doubtful_pids;
};

static void invocation_free(struct invocation *given)
{
    options_free(&given->options);
    vec_free(&given->operands);
    if (given->words.we_wordv)
        wordfree(&given->words);
}

static struct error *split_command(const char *line, struct invocation *given)
{
    if (given->words.we_wordv)
        return advise(fail("-c is given twice"), "give one command");
    if (wordexp(line, &given->words, WRDE_NOCMD) || !given->words.we_wordc)
        return advise(fail("-c '%s' is no simple command", line),
                      "for pipes and the like, end the line with: -- sh -c '...'");
    given->options.command = given->words.we_wordv;
    return NULL;
}

static struct error *apply_option(int option, int argc, char **argv, struct invocation *given)
{
    int first_unread = optind;
    switch (option) {
    case OPERAND:
        vec_push(&given->operands, optarg);
        return NULL;
    case 'e':
        if (given->script)
            return advise(fail("-e is given twice"), "put all clauses in one script");
        given->script = optarg;
        return NULL;
    case 'c':
        return split_command(optarg, given);
    case OPTION_STRLEN:
        given->string_size = optarg;
        return NULL;
    default:
        TRY(options_apply(option, argc, argv, &given->options));
        given->has_doubtful_pids |=
            optind > first_unread && (given->script || given->operands.count);
        return NULL;
    }
}

static struct error *parse(int argc, char **argv, struct invocation *given)
{
    static const struct option known[] = {
        ENGINE_OPTIONS,
        DIAL_OPTIONS,
        {"script", required_argument, NULL, 'e'},
        {"command", required_argument, NULL, 'c'},
        {"output", required_argument, NULL, 'o'},
        {"strlen", required_argument, NULL, OPTION_STRLEN},
        {0},
    };
    struct options *options = &given->options;
    for (int option; (option = getopt_long(argc, argv, "-:e:c:p:o:d:qh", known, NULL)) != -1;) {
        TRY(apply_option(option, argc, argv, given));
        if (options->wants_help)
            return NULL;
        while (optind < argc && argv[optind][0] == '-' && isdigit((unsigned char)argv[optind][1]))
            vec_push(&given->operands, argv[optind++]);
    }
    if (optind < argc && options->command)
        return advise(fail("both -c and a command after -- are given"), "give one of them");
    if (optind < argc)
        options->command = argv + optind;
    if (given->operands.count > (size_t)MOST_PARAMETERS + !given->script)
        return advise(fail("there are more than %d parameters", MOST_PARAMETERS), "give fewer");
    return options_complete_run(options);
}

static bool is_utf16(const char *bytes)
{
    return strncmp(bytes, "\xff\xfe", 2) == 0 || strncmp(bytes, "\xfe\xff", 2) == 0;
}

/* Leaves the bytes alone if they are not valid. */
static void convert_utf16(char **bytes, size_t *size)
{
    size_t left = *size;
    size_t room = 2 * left;
    AUTO(mem_drop) char *text = mem_zeroed(room + 1, 1);
    char *from = *bytes;
    char *to = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return;
    if (iconv(converter, &from, &left, &to, &room) != SIZE_MAX) {
        free(*bytes);
        *size = (size_t)(to - text);
        *bytes = TAKE(text);
    }
    iconv_close(converter);
}

static struct error *read_script(const char *path, char **text)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    *text = mem_zeroed(LARGEST_FILE + 2, 1);
    size_t size = file ? fread(*text, 1, LARGEST_FILE + 1, file) : 0;
    struct error *error = !file || ferror(file) ? fail_errno("cannot read %s", path) : NULL;
    if (file && file != stdin)
        fclose(file);
    if (error)
        return advise(error, "name a script's file, or give the script itself with -e");
    if (is_utf16(*text) && size <= LARGEST_FILE)
        convert_utf16(text, &size);
    if (strlen(*text) != size)
        return advise(fail("%s is not text: its byte %zu is zero", path, strlen(*text) + 1),
                      "save the script as UTF-8; a command to run goes after --");
    return NULL;
}

static bool uses_parameters(const char *script)
{
    for (const char *at = script; (at = strchr(at, '$')); at++)
        if (isdigit((unsigned char)at[1]) || at[1] == '#')
            return true;
    return false;
}

static struct error *add_tool(struct invocation *given)
{
    AUTO(mem_drop) char *contents = NULL;
    const char *path = given->script || !given->operands.count ? NULL : given->operands.items[0];
    if (path)
        TRY(read_script(path, &contents));
    const char *script = path ? contents : given->script;
    if (!script)
        return advise(fail("no script is given"), "give -e SCRIPT, or a file");
    if (given->has_doubtful_pids && uses_parameters(script))
        return advise(fail("the numbers after -p could be pids or the script's parameters"),
                      "put -p before the script");

    struct tool_request tool = {.name = text_copy("probe")};
    vec_push(&tool.options, text_format("script=%s", script));
    vec_push(&tool.options, text_format("name=%s", path ? path : "-e"));
    if (given->string_size)
        vec_push(&tool.options, text_format("strlen=%s", given->string_size));
    if (given->options.quiet)
        vec_push(&tool.options, text_copy("quiet"));
    for (size_t i = path != NULL, number = 1; i < given->operands.count; i++, number++)
        vec_push(&tool.options, text_format("%zu=%s", number, given->operands.items[i]));
    vec_push(&given->options.tools, tool);
    return NULL;
}

static int run(int argc, char **argv)
{
    AUTO(invocation_free)
    struct invocation given = {.options.settings = {.tool = TOOL_NONE, .duration = NEVER}};
    struct error *error = parse(argc, argv, &given);
    if (given.options.wants_help)
        return cli_help(&probe_command);
    if (error)
        return cli_misuse(&probe_command, error);
    error = add_tool(&given);
    return error ? cli_finish(error) : engine_run(&given.options);
}

const struct command probe_command = {
    .name = "probe",
    .summary = "Run a script of probes, in bpftrace's language",
    .help = help,
    .run = run,
};
