#include "profile/names.h"

#include "base/demangle.h"

#include <inttypes.h>
#include <string.h>

#define PLT_SUFFIX "@plt"
#define ELLIPSIS "..."

enum {
    ELLIPSIS_SIZE = sizeof ELLIPSIS - 1,
    MAX_TEMPLATE_DEPTH = 8,
};

struct function function_at(struct location location)
{
    const struct binary *binary = location.binary;
    const struct span *symbol = spans_find(&binary->symbols, location.address);
    if (symbol)
        return (struct function){{binary, symbol->range.start}, symbol->text};
    const struct span *code = spans_find(&binary->functions, location.address);
    return (struct function){{binary, code ? code->number : location.address}, NULL};
}

bool function_is_plt_stub(struct function function)
{
    const char *suffix = function.symbol ? strrchr(function.symbol, '@') : NULL;
    return suffix && strcmp(suffix, PLT_SUFFIX) == 0;
}

char *function_name(struct function function, enum name_detail detail)
{
    if (!function.symbol && !function.start.address && function.start.binary->name[0] == '[')
        return text_copy(function.start.binary->name);
    if (!function.symbol)
        return text_format("%s+0x%" PRIx64, function.start.binary->name, function.start.address);
    return demangle(function.symbol, detail == NAME_FULL);
}

char *location_name(struct location location)
{
    struct function function = function_at(location);
    if (!function.symbol)
        function.start = location;
    AUTO(mem_drop) char *name = function_name(function, NAME_BRIEF);
    uint64_t offset = location.address - function.start.address;
    return offset ? text_format("%s+0x%" PRIx64, name, offset) : TAKE(name);
}

/* The length of "operator<<" and the like if the text starts so, since those are no brackets. */
static size_t operator_length(const char *text)
{
    const size_t keyword = strlen("operator");
    if (strncmp(text, "operator", keyword) == 0)
        return keyword + strspn(text + keyword, "<>=-");
    return strncmp(text, "->", 2) == 0 ? 2 : 0;
}

/* A copy without the template arguments that are nested deeper than `max_depth`. */
static char *fold_templates(const char *name, unsigned max_depth)
{
    char *folded = mem_zeroed(strlen(name) + 1, 1 + ELLIPSIS_SIZE);
    char *out = folded;
    unsigned depth = 0;
    for (size_t length; *name; name += length) {
        length = MAX(operator_length(name), 1);
        /* In Rust, "<Type as Trait>::method" starts with a bracket, and needs what is in it. */
        bool opens = *name == '<' && out != folded;
        if (*name == '>' && depth > 0)
            depth--;
        if (depth <= max_depth)
            out = mempcpy(out, name, length);
        if (opens && depth++ == max_depth)
            out = stpcpy(out, ELLIPSIS);
    }
    return folded;
}

static bool is_inside_character(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

static char *cut_middle(const char *name, size_t width)
{
    size_t head = (width - ELLIPSIS_SIZE) / 3;
    const char *tail = name + strlen(name) - (width - ELLIPSIS_SIZE - head);
    while (head > 0 && is_inside_character(name[head]))
        head--;
    while (is_inside_character(*tail))
        tail++;
    return text_format("%.*s" ELLIPSIS "%s", (int)head, name, tail);
}

char *name_shorten(const char *name, size_t width)
{
    if (strlen(name) <= width)
        return text_copy(name);
    for (unsigned depth = MAX_TEMPLATE_DEPTH;; depth--) {
        AUTO(mem_drop) char *folded = fold_templates(name, depth);
        if (strlen(folded) <= width)
            return TAKE(folded);
        if (depth == 0)
            return cut_middle(folded, width);
    }
}

struct source_line source_line_at(struct location location)
{
    const struct span *line = spans_find(&location.binary->lines, location.address);
    return line ? (struct source_line){line->text, (uint32_t)line->number}
                : (struct source_line){0};
}
