#include "cli/cli.h"

#include "base/clock.h"
#include "cli/caller.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_line(const char *prefix, const char *text)
{
    AUTO(mem_drop) char *printable = text_printable(text);
    fprintf(stderr, "%s%s\n", prefix, printable);
}

int cli_finish(struct error *error)
{
    bool is_taken = caller_take_outcome(error);
    if (!error)
        return EXIT_SUCCESS;
    if (!is_taken)
        print_line("perch: ", error->message);
    if (!is_taken && error->remedy)
        print_line("  hint: ", error->remedy);
    error_free(error);
    return EXIT_FAILURE;
}

int cli_misuse(const struct command *command, struct error *error)
{
    cli_finish(error);
    if (!caller_take_outcome(NULL))
        fprintf(stderr, "  see `perch %s --help`\n", command->name);
    return EXIT_USAGE;
}

PRINTF_LIKE(2, 0)
static void print_formatted(const char *prefix, const char *format, va_list arguments)
{
    AUTO(mem_drop) char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    if (!caller_take_warning(text))
        print_line(prefix, text);
}

void cli_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_formatted("perch: warning: ", format, arguments);
    va_end(arguments);
}

void cli_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_formatted("perch: ", format, arguments);
    va_end(arguments);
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

struct error *cli_parse_duration(const char *option, const char *text, uint64_t *out)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {
        {"us", MICROSECOND},  {"ms", MILLISECOND},  {"s", SECOND},         {"m", 60 * SECOND},
        {"min", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND},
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
                  "give a positive number and a unit (us, ms, s, m, h or d), such as 20ms or 1.5s, "
                  "of at most a year");
}

bool cli_parse_size(const char *text, uint64_t *out)
{
    static const char units[] = "KMGT";
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double bytes = strtod(text, &end);
    bool is_number = digits && end == text + digits;
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bytes *= (double)(KIB(1) << (10 * (unit - units)));
        end++;
    }
    if (!is_number || *end || bytes > 0x1p60)
        return false;
    *out = (uint64_t)bytes;
    return true;
}
