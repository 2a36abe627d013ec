/* What the commands that read a trace share. */
#pragma once

#include "cli/cli.h"
#include "profile/names.h"
#include "trace/scan.h"

#include <jansson.h>

/* Says on standard error what could not be read. */
void reading_warn(const struct trace *trace, const struct scan_totals *totals);

/* Prints untrusted text on standard output. */
void print_untrusted(const char *text);

/* The same in no more than so many columns, and filled up to them. */
void print_within(const char *text, size_t width);
void print_column(const char *text, size_t width);

/* Ends a row with the source line, or else the module's name. */
void print_where(struct location location);

const char *plural(uint64_t count);
double percent_of(uint64_t part, uint64_t whole);

/* JSON values. Text is untrusted, and NULL gives null. An address is a string of hex digits,
 * since many parsers round integers beyond 53 bits. */
json_t *json_of_text(const char *text);
json_t *json_of_count(uint64_t count);
json_t *json_of_address(addr_t address);
json_t *json_of_name(struct function function);

/* Adds the keys module, address, file and line. */
void json_put_place(json_t *object, struct location location);

/* These take over the value. */
void json_put(json_t *object, const char *key, json_t *value);
void json_print(json_t *value);
