#include "base/clock.h"
#include "cli/engine.h"

static const char help[] =
    "Usage: perch run [OPTIONS] -p PID...\n"
    "       perch run [OPTIONS] -- COMMAND...\n"
    "\n"
    "Runs tools on processes, or on a command. With no tool it only runs them from perch's\n"
    "translated code, which shows what the engine costs, and whether a program works under it.\n"
    "With a command, perch passes on its input, output and exit status.\n"
    "\n"
    "Options:\n"
    "  -p, --pid PID...     Attach to these processes and all their threads\n"
    "      --children       Take in their descendants too\n"
    "  -t, --tool TOOL[,OPTION[=VALUE]]...\n"
    "                       A shared object by its path, or one of the tools below; may be\n"
    "                       repeated. Two commas stand for one\n"
    "  -o, --output FILE    Write the tools' output here; an existing file becomes FILE.old\n"
    "      --json\n"
    "      --suppressions FILE\n"
    "      --error-exitcode N\n"
    "                       The same as the tools' options of these names\n"
    "  -d, --duration TIME  Leave after this long, such as 500ms, 10s or 2m\n" SAMPLING_HELP
        ENGINE_HELP "\n"
    "Tools:\n"
    "  branches  Write a trace: output=FILE, times, in=FUNCTION, slower-than=TIME\n"
    "  calls     Calls and returns: name=PATTERN, module=NAME, arguments=N, times\n"
    "  coverage  Blocks and lines that ran: function=PATTERN, module=NAME, all, lcov=FILE\n"
    "  memcheck  Memory errors and leaks: json, suppressions=FILE, gen-suppressions,\n"
    "            error-exitcode=N, no-leaks, no-possible-leaks, no-uninitialised,\n"
    "            quarantine=MEGABYTES\n"
    "  memtrace  Accesses to memory: function=PATTERN, module=NAME, reads, writes\n"
    "  mix       Instructions by class and mnemonic: function=PATTERN, module=NAME, top=N\n"
    "  optimize  Make it faster: verbose, json, stay, restless, no-layout, no-inlining,\n"
    "            no-dispatch, no-loads, no-tuning, no-prefetch\n"
    "  sharing   Cache lines that threads contend for: json, top=N, least=N\n"
    "  syscalls  System calls: name=PATTERN, summary\n"
    "\n"
    "Examples:\n"
    "  perch run -t mix -- ls -l\n"
    "  perch run -t memcheck --error-exitcode 9 -- ./tests\n"
    "  perch run -t optimize --children -p 1234\n"
    "  perch run -t sharing -p 1234 --budget 5% -d 1m\n"
    "  perch run -t ./count.so -p 1234 --budget 1% -d 1m\n"
    "  time perch run -- xz -k big.tar\n"
    "  perch run -p \"$(pidof -s mariadbd)\" -d 30s\n";

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        ENGINE_OPTIONS,
        DIAL_OPTIONS,
        TOOL_OPTION,
        {"output", required_argument, NULL, 'o'},
        {"json", no_argument, NULL, OPTION_TOOL_JSON},
        {"suppressions", required_argument, NULL, OPTION_SUPPRESSIONS},
        {"error-exitcode", required_argument, NULL, OPTION_ERROR_EXITCODE},
        {0},
    };
    AUTO(options_free)
    struct options options = {.settings = {.tool = TOOL_NONE, .duration = NEVER}};
    struct error *error = options_parse(argc, argv, "+:p:t:o:d:qh", known, &options);
    if (options.wants_help)
        return cli_help(&run_command);
    if (!error)
        error = options_complete_run(&options);
    return error ? cli_misuse(&run_command, error) : engine_run(&options);
}

const struct command run_command = {
    .name = "run",
    .summary = "Run tools on a process or a command",
    .help = help,
    .run = run,
};
