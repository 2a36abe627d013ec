#include "export/export.h"
#include "cli/reading.h"

#include <getopt.h>
#include <inttypes.h>
#include <sys/stat.h>

static const char help[] =
    "Usage: perch export [FILE] --format FORMAT [--module PATH] -o OUT\n"
    "\n"
    "Writes the profile of one module for another tool. FILE is perch.trace unless given.\n"
    "\n"
    "Options:\n"
    "  --format FORMAT   bolt: pre-aggregated branches and ranges, for llvm-bolt -pa\n"
    "  --module PATH     The executable or library (default: the main executable). A file that\n"
    "                    exists must have the recorded build id; otherwise give a path or a name\n"
    "                    that `perch info` lists.\n"
    "  -o, --output OUT  Where to write; - is standard output\n"
    "  -h, --help        Print this help\n"
    "\n"
    "Examples:\n"
    "  perch export --format bolt --module ./app -o app.pa\n"
    "  llvm-bolt -aggregate-only -pa -p app.pa -o app.fdata ./app\n"
    "  llvm-bolt ./app -data app.fdata -o app.bolt -reorder-blocks=ext-tsp\n";

struct request {
    const char *path;
    const char *format_name;
    const struct export_format *format;
    const char *module;
    const char *output;
};

static bool is_same_file(const char *one, const char *other)
{
    struct stat a;
    struct stat b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static struct error *check_request(struct request *request)
{
    if (!request->format_name)
        return advise(fail("no format is given"), "add --format bolt");
    TRY(export_find_format(request->format_name, &request->format));
    if (!request->output)
        return advise(fail("no output is given"), "add -o FILE, or -o - for standard output");
    if (is_same_file(request->output, request->path) ||
        (request->module && is_same_file(request->output, request->module)))
        return advise(fail("the output would overwrite %s, which is an input", request->output),
                      "give -o another name");
    return NULL;
}

static struct error *write_output(const char *path, const char *data, size_t size)
{
    if (strcmp(path, "-") == 0) {
        fwrite(data, 1, size, stdout);
        return cli_flush_output();
    }
    FILE *out = fopen(path, "we");
    if (!out)
        return advise(fail_errno("cannot create %s", path), "write elsewhere with -o");
    bool written = fwrite(data, 1, size, out) == size;
    if (fclose(out) == 0 && written)
        return NULL;

    struct error *error = fail_errno("cannot write %s", path);
    /* Part of a profile would pass for a whole one. */
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        remove(path);
    return advise(error, "make room, or write elsewhere with -o");
}

/* The profile is put together in memory, so that an empty one replaces no file. */
static struct error *write_profile(const struct request *request, const struct profile *profile,
                                   const struct binary *binary)
{
    AUTO(mem_drop) char *data = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&data, &size);
    if (!memory)
        abort();
    AUTO(export_file_drop) struct export_file file = export_file_open(binary, request->module);
    uint64_t records =
        request->format->write(&(struct export_subject){profile, binary, file.elf}, memory);
    if (ferror(memory) || fclose(memory) != 0)
        abort();
    if (!records)
        return advise(fail("the profile would be empty: no branch of %s was taken while recording",
                           binary->path),
                      "record while it is busy, or name another module with --module");
    TRY(write_output(request->output, data, size));

    AUTO(mem_drop) char *name = cli_printable(binary->path);
    fprintf(stderr, "perch: exported %s branches of %s\n",
            cli_count(profile->by_binary[binary->index]).text, name);
    if (!file.elf)
        cli_warn("the recorded build of %s is not there, so BOLT may report mismatching traces; "
                 "name a copy of it with --module",
                 binary->path);
    return NULL;
}

static struct error *export_trace(const struct request *request)
{
    AUTO(trace_drop) struct trace *trace = NULL;
    TRY(reading_open(request->path, &trace));
    AUTO(profile_drop) struct profile *profile = profile_count(trace);
    reading_warn(trace, &profile->totals);
    if (!profile->branches)
        return advise(fail("the profile would be empty: %s holds no branches", request->path),
                      "record for longer, or while the program is busy");

    const struct binary *binary;
    TRY(export_find_binary(&trace->catalog, profile, request->module, &binary));
    return write_profile(request, profile, binary);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"format", required_argument, NULL, 'f'},
        {"module", required_argument, NULL, 'm'},
        {"output", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct request request = {0};
    for (int option; (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(&export_command);
        if (option == 'f')
            request.format_name = optarg;
        else if (option == 'm')
            request.module = optarg;
        else if (option == 'o')
            request.output = optarg;
        else
            return cli_misuse(&export_command, cli_bad_option(option, argv));
    }
    struct error *error = reading_path(argc, argv, &request.path);
    if (!error)
        error = check_request(&request);
    return error ? cli_misuse(&export_command, error) : cli_finish(export_trace(&request));
}

const struct command export_command = {
    .name = "export",
    .summary = "Write a profile for another tool, such as BOLT",
    .help = help,
    .run = run,
};
