/* The views of `perch report`. Each prints text, or adds its keys to a JSON object. */
#pragma once

#include "cli/input.h"

enum {
    NAME_WIDTH = 56
};

struct report {
    const struct input *input;
    size_t top;              /* rows of each list; 0 for all */
    function_list functions; /* to annotate */
};

void report_print_hot(const struct report *report);
void report_put_hot(const struct report *report, json_t *root);

void report_print_paths(const struct report *report);
void report_put_paths(const struct report *report, json_t *root);

void report_print_latency(const struct report *report);
void report_put_latency(const struct report *report, json_t *root);

void report_print_streams(const struct report *report);
void report_put_streams(const struct report *report, json_t *root);

void report_print_annotated(const struct report *report);
void report_put_annotated(const struct report *report, json_t *root);

/* The control-flow graphs of the hottest functions. */
void report_put_graphs(const struct report *report, json_t *root);

/* All up to and with <body>. */
void report_begin_page(FILE *out);
void report_write_html(const struct report *report, FILE *out);

/* Innermost first. */
json_t *json_of_inlined(const struct inlined *inlined);

/* What `perch info --json` prints. */
json_t *json_of_info(const struct input *input);
