#include "cli/input.h"
#include "profile/comparison.h"

#include <inttypes.h>

static const char help[] =
    "Usage: perch diff BEFORE AFTER [OPTIONS]\n"
    "\n"
    "Compares two traces. It gives their overlap, which is the sum over edges of the smaller of "
    "the\n"
    "two shares, and lists the functions whose share of the branches has changed most. Functions\n"
    "match by name, so the two may be of different builds.\n"
    "\n"
    "Options:\n"
    "      --top N          Show N functions; 0 shows all (default: 20, and all with --json)\n"
    "      --json           Print one JSON object\n" FILTER_HELP "\n"
    "Examples:\n"
    "  perch diff perch.trace.old perch.trace\n"
    "  perch diff full.trace sampled.trace --json | jq .overlap\n";

enum {
    USUAL_TOP = 20,
    NAME_WIDTH = 56,
};

struct request {
    struct input_options input;
    const char *paths[SIDES];
    bool has_top;
    uint64_t top;
    bool as_json;
};

static void request_free(struct request *request)
{
    input_options_free(&request->input);
}

static json_t *json_of_function(const struct compared_function *function)
{
    return json_pack("{so so so so sf sf}", "name", json_of_name(function->function), "module",
                     json_of_text(function->function.start.binary->path), "branches_before",
                     json_of_count(function->branches[0]), "branches_after",
                     json_of_count(function->branches[1]), "share_before", function->shares[0],
                     "share_after", function->shares[1]);
}

static void print_json(const struct comparison *comparison, const struct compared sides[SIDES])
{
    json_t *rebuilt = json_array();
    vec_each (name, &comparison->rebuilt)
        json_array_append_new(rebuilt, json_of_text(*name));
    json_t *functions = json_array();
    vec_each (function, &comparison->functions)
        json_array_append_new(functions, json_of_function(function));
    json_print(json_pack("{sf sf so so so so}", "overlap", comparison->overlap, "function_overlap",
                         comparison->function_overlap, "branches_before",
                         json_of_count(sides[0].profile->branches), "branches_after",
                         json_of_count(sides[1].profile->branches), "rebuilt", rebuilt, "functions",
                         functions));
}

static void print_text(const struct comparison *comparison, const struct compared sides[SIDES])
{
    for (size_t side = 0; side < SIDES; side++) {
        printf("%-8s ", side ? "After" : "Before");
        print_untrusted(sides[side].trace->file.path);
        printf(": %s branches\n", cli_count(sides[side].profile->branches).text);
    }
    printf("Overlap  %.1f%% on edges, %.1f%% on functions\n", 100 * comparison->overlap,
           100 * comparison->function_overlap);
    vec_each (name, &comparison->rebuilt) {
        fputs("         ", stdout);
        print_untrusted(*name);
        puts(" is another build, so none of its edges match");
    }
    printf("\n%8s %7s %7s %13s %13s  %-*s  %s\n", "change", "before", "after", "branches",
           "branches", NAME_WIDTH, "function", "where");
    vec_each (function, &comparison->functions) {
        AUTO(mem_drop) char *name = function_name(function->function, NAME_BRIEF);
        const double *shares = function->shares;
        printf("%+7.2f%% %6.2f%% %6.2f%% %13" PRIu64 " %13" PRIu64 "  ",
               100 * (shares[1] - shares[0]), 100 * shares[0], 100 * shares[1],
               function->branches[0], function->branches[1]);
        print_column(name, NAME_WIDTH);
        print_where(function->function.start);
    }
}

static struct error *count_side(struct input *side)
{
    input_count(side);
    if (side->profile->branches)
        return NULL;
    return advise(fail("%s holds no branches to compare", side->trace->file.path),
                  "`perch info` says what it holds");
}

static struct error *diff(const struct request *request)
{
    AUTO(input_close) struct input before = {0};
    AUTO(input_close) struct input after = {0};
    TRY(input_open_leniently(request->paths[0], &request->input, DETAIL_NAMES, &before));
    TRY(input_open_leniently(request->paths[1], &request->input, DETAIL_NAMES, &after));
    input_confirm_mismatches(&after, &before.mismatches);
    TRY(mismatch_list_error(&before.mismatches));
    TRY(count_side(&before));
    TRY(count_side(&after));
    struct compared sides[SIDES] = {{before.trace, before.profile}, {after.trace, after.profile}};
    AUTO(comparison_drop) struct comparison comparison = profiles_compare(sides);
    size_t top = request->has_top || request->as_json ? request->top : USUAL_TOP;
    if (top)
        comparison.functions.count = MIN(comparison.functions.count, top);
    (request->as_json ? print_json : print_text)(&comparison, sides);
    return cli_flush_output();
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"top", required_argument, NULL, 't'},
        {"json", no_argument, NULL, 'j'},
        FILTER_OPTIONS,
        {0},
    };
    AUTO(request_free) struct request request = {0};
    struct error *error = NULL;
    for (int option; !error && (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h')
            return cli_help(&diff_command);
        request.has_top |= option == 't';
        request.as_json |= option == 'j';
        if (option == 't')
            error = cli_parse_number("--top", optarg, 0, UINT32_MAX, &request.top);
        else if (option != 'j')
            error = input_take_option(option, argv, &request.input);
    }
    if (!error && argc - optind != SIDES)
        error = advise(fail("diff takes two traces"),
                       "name the one from before and the one from after");
    if (!error)
        error = input_check_options(&request.input);
    if (error)
        return cli_misuse(&diff_command, error);
    request.paths[0] = argv[optind];
    request.paths[1] = argv[optind + 1];
    return cli_finish(diff(&request));
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Compare two traces, and give their overlap",
    .help = help,
    .run = run,
};
