/* Parses what says where a clause runs, such as uprobe:libc:malloc. */
#include "lexer.h"

#include <ctype.h>
#include <string.h>

#define KINDS "there are uprobe, uretprobe, usdt, line, interval, BEGIN and END"

enum {
    MOST_FIELDS = 32,
    LONGEST_POINT = 4096,
    SHORTEST_INTERVAL = 100 * 1000,
};

/* What lies between the colons, without quotes and with parameters put in. */
struct fields {
    struct script *script;
    struct span span;
    size_t count;
    char *items[MOST_FIELDS];
    bool ends_in_quote;
};

#define REFUSE(fields, ...) script_complain((fields)->script, (fields)->span, __VA_ARGS__)

/* A slash after the last colon starts the predicate. */
static const char *find_end(const char *at)
{
    const char *slash = NULL;
    for (; *at && !space_at(at) && !strchr(",{", *at); at++) {
        if (*at == ':')
            slash = NULL;
        else if (*at == '/' && !slash)
            slash = at;
        else if (*at == '"' && !slash && at[1 + strcspn(at + 1, "\"\r\n")] == '"')
            at = strchr(at + 1, '"');
    }
    return slash ? slash : at;
}

static void split(struct fields *fields, const char *at, const char *end)
{
    char text[LONGEST_POINT];
    size_t length = 0;
    size_t starts[MOST_FIELDS] = {0};
    bool is_quoted = false;
    fields->count = 1;
    fields->ends_in_quote = end[-1] == '"';
    while (at < end) {
        const char *part = at++;
        size_t size = 1;
        if (*part == '"') {
            is_quoted = !is_quoted;
            size = 0;
        } else if (*part == '$' && isdigit((unsigned char)*at) && !is_quoted) {
            const char *dollar = part;
            part = read_parameter(fields->script, &at);
            size = strlen(part);
            if (!size)
                REFUSE(fields, "give it after the script", "the parameter %.*s is missing",
                       (int)(at - dollar), dollar);
        }
        if (length + size >= sizeof text || fields->count == MOST_FIELDS)
            REFUSE(fields, "use a wildcard", "this probe's name is too long");
        memcpy(text + length, part, size);
        length += size;
        if (at[-1] == ':' && !is_quoted) {
            text[length - 1] = '\0';
            starts[fields->count++] = length;
        }
    }
    if (is_quoted)
        REFUSE(fields, "end it with \"", "a quote in this probe does not end");
    char *copy = memcpy(script_allocate(fields->script, length + 1), text, length);
    for (size_t i = 0; i < fields->count; i++)
        fields->items[i] = copy + starts[i];
}

/* Joins the fields from this one on again, as for a name in C++. */
static char *rest_from(struct fields *fields, size_t first)
{
    for (size_t i = first + 1; i < fields->count; i++)
        fields->items[i][-1] = ':';
    return fields->items[first];
}

static const char *module_named(const char *name)
{
    return *name && strcmp(name, "*") != 0 ? name : NULL;
}

static void set_line(struct fields *fields, struct point *point, const char *file)
{
    point->kind = POINT_LINE;
    point->name = file;
    const char *line = fields->items[fields->count - 1];
    if (!*file || *line == '0' || !read_number(line, &point->number) || point->number > UINT32_MAX)
        REFUSE(fields, "write line:MODULE:FILE:LINE, as in line:./server:main.c:42",
               "this probe lacks a file or a line number");
}

static void parse_line(struct fields *fields, struct point *point)
{
    if (fields->count == 4)
        point->module = module_named(fields->items[1]);
    bool is_complete = fields->count == 3 || fields->count == 4;
    set_line(fields, point, is_complete ? fields->items[fields->count - 2] : "");
}

static void parse_place_in_module(struct fields *fields, struct point *point, char *name)
{
    point->name = name;
    char *plus = fields->ends_in_quote ? NULL : strrchr(name, '+');
    if (isdigit((unsigned char)*name) && read_number(name, &point->number)) {
        point->kind = POINT_ADDRESS;
    } else if (plus && read_number(plus + 1, &point->number)) {
        *plus = '\0';
        if (point->number)
            point->kind = POINT_OFFSET;
    }
    if (!*name)
        REFUSE(fields, "write uprobe:MODULE:FUNCTION, as in uprobe:libc:malloc",
               "this probe names no function");
}

static void parse_uprobe(struct fields *fields, struct point *point)
{
    char **items = fields->items;
    bool is_return = point->kind == POINT_RETURN;
    char *at = fields->count == 3 ? strrchr(items[1], '@') : NULL;
    if (at && !items[2][strspn(items[2], "0123456789")]) {
        *at = '\0';
        point->module = module_named(items[1]);
        set_line(fields, point, at + 1);
    } else {
        /* In uprobe:space::name there is none. */
        bool has_module = fields->count == 3 || (fields->count > 3 && *items[2]);
        size_t first = has_module ? 2 : fields->count > 1;
        if (fields->count > 3 && strcmp(items[2], "cpp") == 0 && *items[3])
            first++;
        if (has_module)
            point->module = module_named(items[1]);
        parse_place_in_module(fields, point,
                              first ? rest_from(fields, first) : strchr(items[0], '\0'));
    }
    if (is_return && point->kind != POINT_RETURN)
        REFUSE(fields, "name a function, or use uprobe",
               "a uretprobe takes no address, offset or line");
}

static void parse_marker(struct fields *fields, struct point *point)
{
    point->name = fields->items[fields->count - 1];
    if (fields->count < 2 || fields->count > 4 || !*point->name)
        REFUSE(fields, "write usdt:MODULE:PROVIDER:NAME or usdt:MODULE:NAME",
               "this probe names no marker");
    if (fields->count > 2)
        point->module = module_named(fields->items[1]);
    point->provider = fields->count == 4 && *fields->items[2] ? fields->items[2] : "*";
}

/* interval:ms:100, or interval:100ms. */
static void parse_interval(struct fields *fields, struct point *point)
{
    static const struct {
        const char *name;
        uint64_t nanoseconds;
    } units[] = {{"s", SECOND}, {"ms", SECOND / 1000}, {"us", SECOND / 1000000}, {"hz", 0}};
    const char *unit = "";
    const char *digits = fields->items[fields->count - 1];
    if (fields->count == 3) {
        unit = fields->items[1];
    } else if (fields->count == 2) {
        unit = digits + strspn(digits, "0123456789_");
        digits = script_format(fields->script, "%.*s", (int)(unit - digits), digits);
    }
    uint64_t count;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(unit, units[i].name) != 0 || !read_number(digits, &count) || !count ||
            count > UINT32_MAX)
            continue;
        point->number = units[i].nanoseconds ? count * units[i].nanoseconds : SECOND / count;
        if (point->number < SHORTEST_INTERVAL)
            REFUSE(fields, "the shortest is interval:us:100", "this interval is too short");
        return;
    }
    REFUSE(fields, "write interval:UNIT:COUNT with s, ms, us or hz, as in interval:s:1",
           "this interval lacks a unit or a count");
}

static void parse_bare(struct fields *fields, struct point *point)
{
    (void)point;
    if (fields->count > 1)
        REFUSE(fields, "remove the colon and what follows it", "%s stands alone", fields->items[0]);
}

static bool is_kernel_probe(const char *kind)
{
    static const char *const kinds[] = {
        "kprobe",   "k",  "kretprobe", "kr", "tracepoint", "t",     "rawtracepoint",   "rt",
        "kfunc",    "f",  "kretfunc",  "fr", "fentry",     "fexit", "software",        "s",
        "hardware", "h",  "profile",   "p",  "watchpoint", "w",     "asyncwatchpoint", "aw",
        "iter",     "it",
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kind, kinds[i]) == 0)
            return true;
    return false;
}

static void parse_fields(struct fields *fields, struct point *point)
{
    static const struct {
        const char *name, *alias;
        enum point_kind kind;
        void (*parse)(struct fields *, struct point *);
    } kinds[] = {
        {"uprobe", "u", POINT_ENTRY, parse_uprobe},
        {"uretprobe", "ur", POINT_RETURN, parse_uprobe},
        {"usdt", "U", POINT_MARKER, parse_marker},
        {"line", "line", POINT_LINE, parse_line},
        {"interval", "i", POINT_INTERVAL, parse_interval},
        {"BEGIN", "begin", POINT_BEGIN, parse_bare},
        {"END", "end", POINT_END, parse_bare},
    };
    const char *kind = fields->items[0];
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strcmp(kind, kinds[i].name) != 0 && strcmp(kind, kinds[i].alias) != 0)
            continue;
        point->kind = kinds[i].kind;
        point->label = kinds[i].name;
        for (size_t field = 1; field < fields->count; field++)
            point->label =
                script_format(fields->script, "%s:%s", point->label, fields->items[field]);
        kinds[i].parse(fields, point);
        return;
    }
    if (is_kernel_probe(kind))
        REFUSE(fields, KINDS, "%s probes need the kernel, and perch only probes user space", kind);
    REFUSE(fields, KINDS, "'%s' is no kind of probe", kind);
}

struct point *parse_point(struct lexer *lexer)
{
    struct script *script = lexer->script;
    if (lexer->token.kind != TOKEN_WORD)
        lexer_miss(lexer, "a probe", "write a clause such as uprobe:libc:malloc { @ = count(); }");
    const char *start = script->source + lexer->token.span.start;
    const char *end = find_end(start);
    struct point *point = script_allocate(script, sizeof *point);
    point->span = (struct span){lexer->token.span.start, (uint32_t)(end - script->source)};
    struct fields fields = {.script = script, .span = point->span};
    split(&fields, start, end);
    parse_fields(&fields, point);
    lexer_seek(lexer, point->span.end);
    return point;
}
