/* The hottest functions, branches and calls. */
#include "cli/report.h"
#include "profile/hot.h"

#include <inttypes.h>

enum {
    CALL_NAME_WIDTH = 44
};

json_t *json_of_inlined(const struct inlined *inlined)
{
    json_t *list = json_array();
    for (; inlined; inlined = inlined->caller) {
        json_t *object = json_object();
        json_put(object, "name", json_of_name((struct function){.symbol = inlined->symbol}));
        json_put(object, "call_file", json_of_text(inlined->call.file));
        json_put(object, "call_line", json_of_count(inlined->call.line));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *json_of_function(const struct hot_function *function)
{
    json_t *object = json_object();
    json_put(object, "name", json_of_name(function->key));
    json_put(object, "symbol", json_of_text(function->key.symbol));
    json_put_place(object, function->key.start);
    json_put(object, "branches", json_of_count(function->branches));
    json_put(object, "calls", json_of_count(function->calls));
    return object;
}

static json_t *json_of_branch(const struct hot_branch *branch, struct debuginfo *debuginfo)
{
    json_t *object = json_object();
    json_put(object, "function", json_of_name(function_at(branch->key)));
    json_put_place(object, branch->key);
    json_put(object, "inlined", json_of_inlined(debuginfo_inlined_at(debuginfo, branch->key)));
    json_put(object, "count", json_of_count(branch->count));
    json_put(object, "taken", json_of_count(branch->taken));
    json_put(object, "bias", json_real((double)branch->taken / (double)branch->count));
    return object;
}

static json_t *json_of_call(const struct hot_call *call)
{
    json_t *object = json_object();
    json_put(object, "caller", json_of_name(call->key.caller));
    json_put_place(object, call->site);
    json_put(object, "callee", json_of_name(call->key.callee));
    json_put(object, "callee_module", json_of_text(call->key.callee.start.binary->path));
    json_put(object, "callee_address", json_of_address(call->key.callee.start.address));
    json_put(object, "count", json_of_count(call->count));
    return object;
}

void report_put_hot(const struct report *report, json_t *root)
{
    AUTO(hot_drop) struct hot hot = hot_rank(report->input->profile, report->top);
    json_t *functions = json_array();
    vec_each (function, &hot.functions)
        json_array_append_new(functions, json_of_function(function));
    json_t *branches = json_array();
    vec_each (branch, &hot.branches)
        json_array_append_new(branches, json_of_branch(branch, report->input->debuginfo));
    json_t *calls = json_array();
    vec_each (call, &hot.calls)
        json_array_append_new(calls, json_of_call(call));
    json_put(root, "functions", functions);
    json_put(root, "branches", branches);
    json_put(root, "calls", calls);
}

static void print_count(uint64_t count, uint64_t total)
{
    printf("%6.2f%% %13" PRIu64, percent_of(count, total), count);
}

static void print_functions(const struct hot *hot, const struct profile *profile)
{
    printf("\nHottest functions\n%7s %13s %11s  %-*s  %s\n", "share", "branches", "calls",
           NAME_WIDTH, "function", "where");
    vec_each (function, &hot->functions) {
        AUTO(mem_drop) char *name = function_name(function->key, NAME_BRIEF);
        print_count(function->branches, profile->branches);
        printf(" %11" PRIu64 "  ", function->calls);
        print_column(name, NAME_WIDTH);
        print_where(function->key.start);
    }
}

static void print_branches(const struct hot *hot, const struct profile *profile)
{
    const uint64_t *counts = profile->by_transfer;
    printf("\nHottest conditional branches\n%7s %13s %11s  %-*s  %s\n", "share", "executed",
           "taken", NAME_WIDTH, "branch", "where");
    vec_each (branch, &hot->branches) {
        AUTO(mem_drop) char *name = location_name(branch->key);
        print_count(branch->count, counts[TRANSFER_TAKEN] + counts[TRANSFER_NOT_TAKEN]);
        printf(" %10.1f%%  ", percent_of(branch->taken, branch->count));
        print_column(name, NAME_WIDTH);
        print_where(branch->key);
    }
}

static void print_calls(const struct hot *hot, const struct profile *profile)
{
    const uint64_t *counts = profile->by_transfer;
    printf("\nHottest calls\n%7s %13s  %-*s    %s\n", "share", "calls", CALL_NAME_WIDTH, "caller",
           "callee");
    vec_each (call, &hot->calls) {
        AUTO(mem_drop) char *caller = function_name(call->key.caller, NAME_BRIEF);
        AUTO(mem_drop) char *callee = function_name(call->key.callee, NAME_BRIEF);
        print_count(call->count, counts[TRANSFER_CALL] + counts[TRANSFER_INDIRECT_CALL]);
        fputs("  ", stdout);
        print_column(caller, CALL_NAME_WIDTH);
        fputs(" -> ", stdout);
        print_within(callee, CALL_NAME_WIDTH);
        putchar('\n');
    }
}

void report_print_hot(const struct report *report)
{
    const struct profile *profile = report->input->profile;
    AUTO(hot_drop) struct hot hot = hot_rank(profile, report->top);
    print_functions(&hot, profile);
    print_branches(&hot, profile);
    print_calls(&hot, profile);
}
