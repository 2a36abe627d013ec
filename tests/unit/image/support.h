/* For tests that run in the directory of the samples, with binutils as their oracle. */
#pragma once

#include "image/names.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct output {
    VEC(char *) lines; /* without their newlines */
};

/* Takes a shell command from text_format, which must succeed, and frees it. */
struct output output_of(char *command);
void output_free(struct output *output);
void run(char *command);

uint64_t parse_hex(const char *text);

/* Whether the text ends with the suffix. */
bool ends_with(const char *text, const char *suffix);

/* By nm. A symbol without a size has an empty range. */
struct range oracle_symbol(const char *path, const char *name);

/* By readelf. The caller frees the data. */
struct bytes oracle_build_id(const char *path);
void bytes_free(struct bytes *bytes);

int open_sample(const char *path);

/* With no root directory but our own. */
struct image_names *load_sample(const char *path);
void names_drop(struct image_names **names);

/* `name` is NULL for an address that must have none. */
void assert_named(const struct image_names *names, addr_t address, const char *name);
