/* What the commands that read a trace share. */
#pragma once

#include "cli/cli.h"
#include "trace/scan.h"

#include <jansson.h>

/* The FILE that getopt_long has left over, or the default. */
MUST_USE struct error *reading_path(int argc, char **argv, const char **out);

/* Opens the trace. From then on, a closed pipe is an error of the write and not a signal. */
MUST_USE struct error *reading_open(const char *path, struct trace **out);
MUST_USE struct error *reading_open_without_names(const char *path, struct trace **out);

/* Says on standard error what could not be read. */
void reading_warn(const struct trace *trace, const struct scan_totals *totals);

/* Prints untrusted text on standard output. */
void print_untrusted(const char *text);

double percent_of(uint64_t part, uint64_t whole);

/* JSON values. Text is untrusted, and NULL gives null. An address is a string of hex digits,
 * since many parsers round integers beyond 53 bits. */
json_t *json_of_text(const char *text);
json_t *json_of_count(uint64_t count);
json_t *json_of_address(addr_t address);

/* These take over the value. */
void json_put(json_t *object, const char *key, json_t *value);
void json_print(json_t *value);
