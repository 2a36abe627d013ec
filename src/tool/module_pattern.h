/* Whether a function's name is one that a user asks for. */
#pragma once

#include "tool/module_file.h"

struct name_pattern {
    char *name;
    const char *version; /* what follows "@" or "@@", or NULL */
    char *word;          /* in every symbol whose demangled name fits; may be empty */
    bool is_literal;
    bool has_parameters;
};

struct name_pattern name_pattern_new(const char *text);
void name_pattern_free(struct name_pattern *pattern);

/* Whether what look like wildcards may be part of a name, as in f(char*) or main.(*T).run. */
bool name_pattern_is_ambiguous(const struct name_pattern *pattern);

bool name_pattern_fits(const struct name_pattern *pattern, struct module_file *file,
                       const struct image_alias *alias);

/* Without its version. It lasts as long as the file. */
const char *alias_symbol(struct module_file *file, const struct image_alias *alias);
