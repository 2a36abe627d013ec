#include "cli/reading.h"

#include <inttypes.h>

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
    AUTO(mem_drop) char *printable = text_printable(text);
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
    AUTO(mem_drop) char *printable = text_printable(text);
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
    AUTO(mem_drop) char *printable = text_printable(key);
    json_object_set_new(object, printable, value);
}

void json_print(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(value);
}

void json_put_place(json_t *object, struct location location)
{
    struct source_line source = source_line_at(location);
    json_put(object, "module", json_of_text(location.binary->path));
    json_put(object, "address", json_of_address(location.address));
    json_put(object, "file", json_of_text(source.file));
    json_put(object, "line", source.file ? json_of_count(source.line) : json_null());
}

json_t *json_of_name(struct function function)
{
    AUTO(mem_drop) char *name = function_name(function, NAME_FULL);
    return json_of_text(name);
}

/* Returns how many columns it took. */
static int print_shortened(const char *text, size_t width)
{
    AUTO(mem_drop) char *printable = text_printable(text);
    AUTO(mem_drop) char *shortened = name_shorten(printable, width);
    fputs(shortened, stdout);
    int characters = 0;
    for (const char *at = shortened; *at; at++)
        characters += ((uint8_t)*at & 0xc0) != 0x80;
    return characters;
}

void print_within(const char *text, size_t width)
{
    print_shortened(text, width);
}

void print_column(const char *text, size_t width)
{
    printf("%*s", (int)width - print_shortened(text, width), "");
}

void print_where(struct location location)
{
    const size_t width = 32;
    struct source_line source = source_line_at(location);
    fputs("  ", stdout);
    print_within(source.file ? basename(source.file) : location.binary->name, width);
    if (source.file)
        printf(":%u", source.line);
    putchar('\n');
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
