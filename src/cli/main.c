#include "cli/caller.h"
#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

static const struct command *const commands[] = {
    &record_command, &adjust_command, &run_command,    &probe_command, &adapt_command,
    &agent_command,  &info_command,   &report_command, &dump_command,  &export_command,
    &merge_command,  &diff_command,   &repair_command, &check_command, &clean_command,
};

static void print_overview(FILE *out)
{
    fputs("perch records the exact path that a running program takes, and leaves it as it was.\n"
          "\n"
          "Usage: perch COMMAND [OPTIONS]\n"
          "\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-12s %s\n", commands[i]->name, commands[i]->summary);
    fputs("  help         Describe a command: perch help COMMAND\n"
          "\n"
          "Options:\n"
          "  -h, --help     Print this help\n"
          "  -V, --version  Print the version\n"
          "\n"
          "Examples:\n"
          "  perch record -p 1234 -d 10s    Sample a running process for ten seconds\n"
          "  perch record --full -- ls -l   Record every branch of a command\n"
          "  perch report                   See what was hot\n",
          out);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static int unknown(const char *word)
{
    const char *what = word[0] == '-' ? "option" : "command";
    cli_finish(advise(fail("unknown %s '%s'", what, word), "`perch --help` lists the commands"));
    return EXIT_USAGE;
}

static bool is_help(const char *word)
{
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static int help(const char *topic)
{
    if (!topic || is_help(topic)) {
        print_overview(stdout);
        return cli_finish(cli_flush_output());
    }
    const struct command *command = find_command(topic);
    return command ? cli_help(command) : unknown(topic);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    caller_connect();
    const char *word = argv[1];
    if (is_help(word))
        return help(argv[2]);
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
        puts("perch " PERCH_VERSION);
        return cli_finish(cli_flush_output());
    }
    const struct command *command = find_command(word);
    return command ? command->run(argc - 1, argv + 1) : unknown(word);
}
