#include "cli/reading.h"

#include <getopt.h>
#include <inttypes.h>
#include <signal.h>

struct error *reading_path(int argc, char **argv, const char **out)
{
    if (argc - optind > 1)
        return fail("unexpected argument '%s': only one trace can be read", argv[optind + 1]);
    *out = optind < argc ? argv[optind] : "perch.trace";
    return NULL;
}

struct error *reading_open(const char *path, struct trace **out)
{
    signal(SIGPIPE, SIG_IGN);
    return trace_open(path, out);
}

struct error *reading_open_without_names(const char *path, struct trace **out)
{
    signal(SIGPIPE, SIG_IGN);
    return trace_open_without_names(path, out);
}

void reading_warn(const struct trace *trace, const struct scan_totals *totals)
{
    const char *path = trace->file.path;
    if (trace->state == CHUNK_CUT_OFF)
        cli_warn("%s is cut off, and was read up to byte %" PRIu64
                 "; the recording is still running or was killed, or this copy is partial",
                 path, trace->end);
    if (trace->state == CHUNK_DAMAGED)
        cli_warn("%s is damaged at byte %" PRIu64 " of %" PRIu64
                 ", and was read up to there; for the rest, use another copy or record again",
                 path, trace->end, trace->file.size);
    if (totals->damaged_chunks)
        cli_warn("%s is damaged: %" PRIu64 " of its chunks had to be skipped; for their branches, "
                 "use another copy or record again",
                 path, totals->damaged_chunks);
    if (totals->bad_segments) {
        struct bad_segment bad = totals->first_bad;
        cli_warn("left out %" PRIu64 " of %" PRIu64 " segments that do not replay; the first, of "
                 "thread %u, starts at %" PRIx64 " and fails at %" PRIx64 ": %s",
                 totals->bad_segments, totals->segments, bad.tid, bad.start, bad.address,
                 replay_fault_describe(bad.fault));
    }
    if (totals->bad_counts)
        cli_warn("left out %" PRIu64 " counts of branches or threads that the trace does not "
                 "describe; the first is at %" PRIx64,
                 totals->bad_counts, totals->first_bad_count);
    if (totals->broken_joins)
        cli_warn("%" PRIu64 " of %" PRIu64 " segments do not start where their thread had stopped",
                 totals->broken_joins, totals->segments);
}

void print_untrusted(const char *text)
{
    AUTO(mem_drop) char *printable = cli_printable(text);
    fputs(printable, stdout);
}

double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

json_t *json_of_text(const char *text)
{
    if (!text)
        return json_null();
    AUTO(mem_drop) char *printable = cli_printable(text);
    return json_string(printable);
}

json_t *json_of_count(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, INT64_MAX));
}

json_t *json_of_address(addr_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

void json_put(json_t *object, const char *key, json_t *value)
{
    AUTO(mem_drop) char *printable = cli_printable(key);
    json_object_set_new(object, printable, value);
}

void json_print(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(value);
}
