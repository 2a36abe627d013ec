/* Narrows what is read of a trace, by marks in its catalog. Names are matched whole, or as the
 * shell matches patterns. */
#pragma once

#include "base/error.h"
#include "profile/names.h"

typedef VEC(const char *) name_list;
typedef VEC(struct function) function_list;

/* These three apply every name, and call this for each that matches nothing. It takes over the
 * error. */
struct focus_complaints {
    void (*complain)(void *context, const char *name, struct error *error);
    void *context;
};

/* By path, base name or build id. */
void focus_on_modules(struct catalog *catalog, const name_list *names, struct focus_complaints to);

/* By thread id or name. */
void focus_on_threads(struct catalog *catalog, const name_list *names, struct focus_complaints to);

/* By symbol, or by name with or without parameters. The catalog must have its names. */
void focus_on_functions(struct catalog *catalog, const name_list *names,
                        struct focus_complaints to);

MUST_USE struct error *focus_add_modules(struct catalog *catalog, const char *name);
bool focus_names_binary(const char *name, const struct binary *binary);

/* Adds the functions that a name stands for, in the modules that are wanted. */
MUST_USE struct error *focus_find_functions(const struct catalog *catalog, const char *name,
                                            function_list *out);

/* The code of one, as far as it is known; indexed. The caller frees it. */
struct spans function_extent(struct function function);
