/* What the subcommands share. */
#pragma once

#include "base/error.h"
#include "base/texts.h"

enum {
    EXIT_USAGE = 2
};

struct command {
    const char *name;
    const char *summary; /* one line, for `perch --help` */
    const char *help;    /* usage, options and examples */
    /* argv[0] is the subcommand's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

extern const struct command record_command;
extern const struct command adjust_command;
extern const struct command run_command;
extern const struct command probe_command;
extern const struct command adapt_command;
extern const struct command info_command;
extern const struct command report_command;
extern const struct command dump_command;
extern const struct command export_command;
extern const struct command merge_command;
extern const struct command diff_command;
extern const struct command repair_command;
extern const struct command agent_command;
extern const struct command check_command;
extern const struct command clean_command;

/* Prints an error's cause and remedy, and frees it. Returns the exit status: 0 for NULL, else 1. */
int cli_finish(struct error *error);

/* Likewise for a mistake on the command line; points to the help, and returns EXIT_USAGE. */
int cli_misuse(const struct command *command, struct error *error);

/* Prints a line about something that does not stop the command. */
PRINTF_LIKE(1, 2) void cli_warn(const char *format, ...);

/* Likewise about what it has done. */
PRINTF_LIKE(1, 2) void cli_note(const char *format, ...);

/* Fails if any of standard output could not be written, unless its reader had seen enough. */
MUST_USE struct error *cli_flush_output(void);

/* The error for a '?' or ':' from getopt_long, whose option string starts with ':' or "+:". */
MUST_USE struct error *cli_bad_option(int result, char **argv);

/* Prints the command's help, and returns 0. */
int cli_help(const struct command *command);

/* Reads a whole decimal number from min to max. `option` names it in the error. */
MUST_USE struct error *cli_parse_number(const char *option, const char *text, uint64_t min,
                                        uint64_t max, uint64_t *out);

/* Reads "10s", "20ms", "1.5m" and the like. */
MUST_USE struct error *cli_parse_duration(const char *option, const char *text, uint64_t *out);

/* Reads "16M" and the like. Returns false if it is no size. */
bool cli_parse_size(const char *text, uint64_t *out);

/* "1.5 MiB", "20 ms" and "1.2 billion", by value so that they can be printf arguments. */
struct cli_quantity {
    char text[32];
};

struct cli_quantity cli_size(uint64_t bytes);
struct cli_quantity cli_duration(uint64_t ns);
struct cli_quantity cli_count(uint64_t count);
