/* The hottest sequences of branches. */
#include "cli/report.h"
#include "profile/routes.h"

#include <inttypes.h>

static size_t rows_of(const struct routes *routes, size_t top)
{
    return top ? MIN(top, routes->all.count) : routes->all.count;
}

static const char *kind_of(const struct route_step *step)
{
    return transfer_name(
        transfer_of(&(struct replayed_branch){.block = step->block, .taken = step->taken}));
}

static json_t *json_of_route(const struct route *route, uint64_t branches)
{
    json_t *steps = json_array();
    for (const struct route_step *step = route->steps; step < route->steps + route->length;
         step++) {
        struct location from = block_locate_branch(step->block);
        json_t *object = json_object();
        json_put(object, "kind", json_string(kind_of(step)));
        json_put(object, "function", json_of_name(function_at(from)));
        json_put_place(object, from);
        json_array_append_new(steps, object);
    }
    json_t *object = json_object();
    json_put(object, "count", json_of_count(route->count));
    json_put(object, "share", json_real(percent_of(route->count * route->length, branches) / 100));
    json_put(object, "branches", steps);
    return object;
}

void report_put_paths(const struct report *report, json_t *root)
{
    const size_t most = 1000; /* unless the user says */
    AUTO(routes_drop) struct routes routes = routes_find(report->input->trace);
    json_t *list = json_array();
    for (size_t i = 0; i < rows_of(&routes, report->top ? report->top : most); i++)
        json_array_append_new(list, json_of_route(&routes.all.items[i], routes.branches));
    json_put(root, "paths", list);
    json_put(root, "most_missed", json_of_count(routes.most_missed));
}

static int change_of_depth(const struct route_step *step)
{
    uint8_t kind = step->block->kind;
    return (kind == BRANCH_CALL || kind == BRANCH_INDIRECT_CALL) - (kind == BRANCH_RETURN);
}

/* Callees are indented. */
static void print_route(const struct route *route)
{
    const int deepest = 10;
    int depth = 0;
    int least = 0;
    for (size_t i = 0; i + 1 < route->length; i++) {
        depth += change_of_depth(&route->steps[i]);
        least = MIN(least, depth);
    }
    depth = -least;
    for (const struct route_step *step = route->steps; step < route->steps + route->length;
         step++) {
        struct location from = block_locate_branch(step->block);
        AUTO(mem_drop) char *name = location_name(from);
        int indent = 2 * MIN(depth, deepest);
        printf("    %-10s%*s", kind_of(step), indent, "");
        print_column(name, (size_t)(NAME_WIDTH + deepest - indent));
        print_where(from);
        depth += change_of_depth(step);
    }
}

void report_print_paths(const struct report *report)
{
    AUTO(routes_drop) struct routes routes = routes_find(report->input->trace);
    printf("\nHottest paths. Each ends where a loop goes round, or after %d branches.\n",
           LONGEST_ROUTE);
    if (routes.most_missed)
        printf("There were too many to keep, so a count can be too low by %" PRIu64 ".\n",
               routes.most_missed);
    for (size_t i = 0; i < rows_of(&routes, report->top); i++) {
        const struct route *route = &routes.all.items[i];
        printf("\n%.2f%% of the branches, %" PRIu64 " time%s\n",
               percent_of(route->count * route->length, routes.branches), route->count,
               plural(route->count));
        print_route(route);
    }
}
