#include "base/clock.h"
#include "cli/engine.h"

static const char help[] =
    "Usage: perch run [OPTIONS] -p PID...\n"
    "       perch run [OPTIONS] -- COMMAND...\n"
    "\n"
    "Runs processes, or a command, from perch's translated code, and records nothing. That shows\n"
    "what the engine itself costs, and whether a program works under it. No trace is written.\n"
    "With a command, perch passes on its input, output and exit status.\n"
    "\n"
    "Options:\n"
    "  -p, --pid PID...     Attach to these processes and all their threads\n"
    "      --children       Take in their descendants too\n"
    "  -d, --duration TIME  Leave after this long, such as 500ms, 10s or 2m\n" ENGINE_HELP "\n"
    "Examples:\n"
    "  time perch run -- xz -k big.tar\n"
    "  perch run -p \"$(pidof -s mariadbd)\" -d 30s\n";

static int run(int argc, char **argv)
{
    static const struct option known[] = {ENGINE_OPTIONS, {0}};
    AUTO(options_free)
    struct options options = {
        .settings = {.tool = TOOL_NONE, .duration = NEVER},
        .path = "/dev/null",
    };
    struct error *error = options_parse(argc, argv, "+:p:d:qh", known, &options);
    if (options.wants_help)
        return cli_help(&run_command);
    if (!error)
        error = options_check_target(&options);
    return error ? cli_misuse(&run_command, error) : engine_run(&options);
}

const struct command run_command = {
    .name = "run",
    .summary = "Run a process or a command in the engine, and record nothing",
    .help = help,
    .run = run,
};
