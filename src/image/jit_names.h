/* The names that compilers give their generated code, in the two formats that perf reads. The files
 * grow while they are read, and are untrusted. */
#pragma once

#include "base/vec.h"

struct jit_name {
    struct range range;
    char *text; /* NULL for code that has only moved */
    addr_t moved_from;
};

typedef VEC(struct jit_name) jit_name_list;

void jit_name_list_free(jit_name_list *names);

/* Each parses the whole entries at the start of the bytes, and returns how far the next one is from
 * there. That may be beyond their end. */
uint64_t jit_names_parse_map(struct bytes bytes, jit_name_list *out);
uint64_t jit_names_parse_dump(struct bytes bytes, bool is_start, jit_name_list *out);

/* As the program's author would write it: "fib" for V8's "JS:*fib a.js:1:13", and "A.fib" for the
 * JVM's "int A.fib(int)". The caller frees it. */
char *jit_name_shorten(const char *text);
