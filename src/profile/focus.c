#include "profile/focus.h"

#include "profile/tally.h"

#include <fnmatch.h>
#include <string.h>

static bool matches(const char *pattern, const char *text)
{
    return !strcmp(pattern, text) || (strpbrk(pattern, "*?[") && !fnmatch(pattern, text, 0));
}

/* The trace has paths with their symbolic links resolved. */
bool focus_names_binary(const char *name, const struct binary *binary)
{
    AUTO(mem_drop) char *resolved = realpath(name, NULL);
    return matches(name, binary->path) || matches(name, binary->name) ||
           (*name && !strcmp(name, binary->build_id)) ||
           (resolved && !strcmp(resolved, binary->path));
}

struct error *focus_add_modules(struct catalog *catalog, const char *name)
{
    bool is_found = false;
    vec_each (binary, &catalog->binaries) {
        bool is_named = focus_names_binary(name, *binary);
        (*binary)->is_left_out &= !is_named;
        is_found |= is_named;
    }
    if (is_found)
        return NULL;
    return advise(fail("no code of %s ran in this trace", name),
                  "`perch info` lists the modules; name one with --module");
}

static void pass_on(struct focus_complaints to, const char *name, struct error *error)
{
    if (error)
        to.complain(to.context, name, error);
}

void focus_on_modules(struct catalog *catalog, const name_list *names, struct focus_complaints to)
{
    catalog->unknown.is_left_out = names->count;
    vec_each (binary, &catalog->binaries)
        (*binary)->is_left_out = names->count;
    vec_each (name, names)
        pass_on(to, *name, focus_add_modules(catalog, *name));
}

static bool names_thread(const char *name, const struct catalog_thread *thread)
{
    AUTO(mem_drop) char *tid = text_format("%u", thread->tid);
    return !strcmp(name, tid) || matches(name, thread->name);
}

void focus_on_threads(struct catalog *catalog, const name_list *names, struct focus_complaints to)
{
    vec_each (thread, &catalog->threads)
        (*thread)->is_left_out = names->count;
    vec_each (name, names) {
        bool is_found = false;
        vec_each (thread, &catalog->threads) {
            bool is_named = names_thread(*name, *thread);
            (*thread)->is_left_out &= !is_named;
            is_found |= is_named;
        }
        if (!is_found)
            pass_on(to, *name,
                    advise(fail("the trace has no thread %s", *name),
                           "`perch info` lists the threads"));
    }
}

static bool names_function(const char *name, struct function function)
{
    if (function.symbol && matches(name, function.symbol))
        return true;
    AUTO(mem_drop) char *brief = function_name(function, NAME_BRIEF);
    AUTO(mem_drop) char *full = function_name(function, NAME_FULL);
    return matches(name, brief) || matches(name, full);
}

struct seen {
    struct location key;
    bool is_seen;
};

static void find_in_binary(const struct binary *binary, const char *name, function_list *out)
{
    TALLY(struct seen) starts = {0};
    const struct spans *sources[] = {&binary->symbols, &binary->functions};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        vec_each (span, sources[i]) {
            struct function function = function_at((struct location){binary, span->range.start});
            struct seen *seen = tally_get(&starts, &function.start);
            if (!seen->is_seen && names_function(name, function))
                vec_push(out, function);
            seen->is_seen = true;
        }
    }
    tally_free(&starts);
}

static bool find_functions(const struct catalog *catalog, const char *name, function_list *out)
{
    size_t before = out->count;
    vec_each (binary, &catalog->binaries)
        if (!(*binary)->is_left_out)
            find_in_binary(*binary, name, out);
    return out->count > before;
}

struct error *focus_find_functions(const struct catalog *catalog, const char *name,
                                   function_list *out)
{
    if (find_functions(catalog, name, out))
        return NULL;
    struct error *error = fail("no function called %s ran in this trace", name);
    AUTO(mem_drop) char *pattern = text_format("*%s*", name);
    function_list alike = {0};
    AUTO(mem_drop)
    char *guess =
        find_functions(catalog, pattern, &alike) ? function_name(alike.items[0], NAME_BRIEF) : NULL;
    vec_free(&alike);
    return guess ? advise(error, "'%s' would match, for one, %s", pattern, guess)
                 : advise(error, "`perch report --top 0` lists those that did");
}

struct spans function_extent(struct function function)
{
    const struct binary *binary = function.start.binary;
    const struct span *symbol = spans_find(&binary->symbols, function.start.address);
    struct spans extent = {0};
    if (function.symbol && symbol)
        spans_add(&extent, symbol->range, NULL, 0);
    for (size_t i = 0; !function.symbol && i < binary->functions.count; i++)
        if (binary->functions.items[i].number == function.start.address)
            spans_add(&extent, binary->functions.items[i].range, NULL, 0);
    spans_index(&extent);
    return extent;
}

static void want(struct catalog *catalog, struct function function)
{
    AUTO(spans_free) struct spans extent = function_extent(function);
    struct spans *wanted = &catalog->binaries.items[function.start.binary->index]->wanted;
    vec_each (span, &extent)
        spans_add(wanted, span->range, NULL, 0);
}

void focus_on_functions(struct catalog *catalog, const name_list *names, struct focus_complaints to)
{
    function_list found = {0};
    vec_each (name, names)
        pass_on(to, *name, focus_find_functions(catalog, *name, &found));
    vec_each (function, &found)
        want(catalog, *function);
    vec_free(&found);
    catalog->unknown.is_narrowed = names->count;
    vec_each (binary, &catalog->binaries) {
        (*binary)->is_narrowed = names->count;
        spans_index(&(*binary)->wanted);
    }
}
