#include "base/file.h"
#include "cli/cli.h"
#include "cli/draft.h"
#include "trace/wire.h"

#include <getopt.h>

static const char help[] =
    "Usage: perch repair-afdo FILE\n"
    "\n"
    "Makes a profile from create_gcov 0.19 fit for gcc 12, which crashes on it. The one gives the\n"
    "lengths of names in words, and the other wants bytes. A file that is fit already stays as it "
    "is.\n"
    "\n"
    "Options:\n"
    "  -h, --help  Print this help\n"
    "\n"
    "Examples:\n"
    "  perch export --format gcc --module ./app -o app.txt\n"
    "  create_gcov --binary=app --profiler=text --profile=app.txt --gcov=app.afdo -gcov_version=2\n"
    "  perch repair-afdo app.afdo\n";

#define LARGEST_PROFILE MIB(1024)
#define GCOV_MAGIC 0x67636461U
#define TAG_NAMES 0xaa000000U
#define TAG_FUNCTIONS 0xac000000U

enum {
    WORD = sizeof(uint32_t)
};

static uint32_t get_word(struct wire_in *in)
{
    struct bytes word = wire_get_raw(in, WORD);
    return in->bad ? 0 : wire_load32(word.data);
}

/* Reads the names with their lengths in the given unit. Returns the number of functions if that
 * fits the file, and else -1. */
static int64_t rewrite(struct bytes file, size_t unit, struct wire_out *out)
{
    struct wire_in in = {.rest = file};
    wire_require(&in, get_word(&in) == GCOV_MAGIC);
    wire_get_raw(&in, 2 * WORD);
    wire_require(&in, get_word(&in) == TAG_NAMES);
    get_word(&in);
    uint32_t count = get_word(&in);
    out->count = 0;
    wire_put_raw(out, (struct bytes){file.data, file.size - in.rest.size});
    for (uint32_t i = 0; i < count && !in.bad; i++) {
        struct bytes name = wire_get_raw(&in, (uint64_t)get_word(&in) * unit);
        size_t size = name.size ? strnlen((const char *)name.data, name.size) + 1 : 1;
        wire_require(&in, size <= name.size && name.size - size < unit);
        uint8_t length[WORD];
        wire_store32(length, (uint32_t)size);
        wire_put_raw(out, (struct bytes){length, WORD});
        wire_put_raw(out, (struct bytes){name.data, MIN(size, name.size)});
    }
    wire_put_raw(out, in.rest);
    wire_require(&in, get_word(&in) == TAG_FUNCTIONS);
    get_word(&in);
    uint32_t functions = get_word(&in);
    return in.bad ? -1 : (int64_t)functions;
}

static void wire_out_drop(struct wire_out *out)
{
    vec_free(out);
}

static struct error *repair(const char *path)
{
    size_t size = 0;
    AUTO(mem_drop) char *data = file_read_regular(path, LARGEST_PROFILE, &size);
    AUTO(wire_out_drop) struct wire_out repaired = {0};
    struct bytes file = {(const uint8_t *)data, size};
    int64_t functions = data ? rewrite(file, 1, &repaired) : -1;
    if (data && functions < 0)
        functions = rewrite(file, WORD, &repaired);
    if (functions < 0)
        return advise(fail("%s is no profile from create_gcov that can be read", path),
                      "name the file after --gcov=");
    if (!functions)
        return advise(
            fail("the profile in %s is empty", path),
            "build the program with -gdwarf-4, and give create_gcov the build that was recorded");

    AUTO(draft_drop) struct draft draft = {0};
    TRY(draft_open(path, &draft));
    fwrite(repaired.items, 1, repaired.count, draft.file);
    return draft_keep(&draft);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = getopt_long(argc, argv, ":h", options, NULL);
    if (option == 'h')
        return cli_help(&repair_command);
    if (option != -1)
        return cli_misuse(&repair_command, cli_bad_option(option, argv));
    if (argc - optind != 1)
        return cli_misuse(&repair_command, advise(fail("repair-afdo takes one file"),
                                                  "name the one that create_gcov has written"));
    return cli_finish(repair(argv[optind]));
}

const struct command repair_command = {
    .name = "repair-afdo",
    .summary = "Make a profile from create_gcov fit for gcc 12",
    .help = help,
    .run = run,
};
