/* Reads a trace, and prints how often each call was made, and from which line:
 *     list_calls perch.trace */
#include <perch/perch.h>

#include <inttypes.h>
#include <stdio.h>

static bool print_call(const struct perch_edge *edge, void *trace)
{
    if (edge->kind != PERCH_BRANCH_CALL && edge->kind != PERCH_BRANCH_INDIRECT_CALL)
        return true;
    uint32_t line;
    const char *file = perch_trace_line(trace, edge->from, &line);
    printf("%" PRIu64 " %s -> %s", edge->count, perch_trace_function(trace, edge->from, NULL),
           perch_trace_function(trace, edge->to, NULL));
    if (file)
        printf(" at %s:%" PRIu32, file, line);
    return putchar('\n') != EOF;
}

int main(int argc, char **argv)
{
    struct perch_trace *trace;
    struct perch_error *error = perch_trace_open(argc > 1 ? argv[1] : "perch.trace", &trace);
    if (error) {
        fprintf(stderr, "%s\n%s\n", perch_error_cause(error), perch_error_remedy(error));
        perch_error_free(error);
        return 1;
    }
    printf("%" PRIu64 " branches\n", perch_trace_facts(trace)->branches);
    perch_trace_edges(trace, print_call, trace);
    perch_trace_close(trace);
    return 0;
}
