#include "cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_line(const char *prefix, const char *text)
{
    AUTO(mem_drop) char *printable = cli_printable(text);
    fprintf(stderr, "%s%s\n", prefix, printable);
}

int cli_finish(struct error *error)
{
    if (!error)
        return EXIT_SUCCESS;
    print_line("perch: ", error->message);
    if (error->remedy)
        print_line("  hint: ", error->remedy);
    error_free(error);
    return EXIT_FAILURE;
}

int cli_misuse(const struct command *command, struct error *error)
{
    cli_finish(error);
    fprintf(stderr, "  see `perch %s --help`\n", command->name);
    return EXIT_USAGE;
}

void cli_warn(const char *format, ...)
{
    AUTO(mem_drop) char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    print_line("perch: warning: ", text);
}

struct error *cli_flush_output(void)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
        return NULL;
    return advise(fail_errno("cannot write the output"), "make room, or send it elsewhere");
}

struct error *cli_bad_option(int result, char **argv)
{
    const char *word = argv[optind - 1];
    bool is_long = strncmp(word, "--", 2) == 0;
    int name_length = (int)strcspn(word, "=");
    if (result == ':')
        return is_long ? fail("%s needs a value", word) : fail("-%c needs a value", optopt);
    if (!optopt)
        return fail("unknown option '%.*s'", name_length, word);
    if (is_long && word[name_length])
        return fail("%.*s takes no value", name_length, word);
    return fail("unknown option '-%c'", optopt);
}

int cli_help(const struct command *command)
{
    fputs(command->help, stdout);
    return cli_finish(cli_flush_output());
}

struct error *cli_parse_number(const char *option, const char *text, uint64_t min, uint64_t max,
                               uint64_t *out)
{
    errno = 0;
    uint64_t number = strtoull(text, NULL, 10);
    bool is_number = *text && text[strspn(text, "0123456789")] == '\0';
    if (!is_number || errno || number < min || number > max)
        return advise(fail("bad value '%s' for %s", text, option),
                      "give a whole number from %" PRIu64 " to %" PRIu64, min, max);
    *out = number;
    return NULL;
}
