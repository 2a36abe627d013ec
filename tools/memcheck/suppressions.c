/* Valgrind's files of suppressions. Entries for its other tools, and of kinds that memcheck does
 * not report, are read and match nothing. */
#include "memcheck.h"

#include <ctype.h>
#include <errno.h>

enum {
    LONGEST_LINE = 4096,
    MOST_PATTERNS = 500,
    ALL_LEAKS = 7,
};

struct suppression {
    char *kind;      /* NULL if it is for another tool */
    char *parameter; /* as in write(buf) */
    unsigned leaks;  /* the set of their kinds */
    char **patterns;
    size_t count;
};

static struct suppression *suppressions;
static size_t suppression_count;

struct reader {
    FILE *file;
    const char *path;
    size_t number;
    char buffer[LONGEST_LINE + 2];
    bool has_failed;
};

static bool refuse(struct reader *reader, const char *problem)
{
    if (!reader->has_failed)
        perch_fail("mend the file; the option gen-suppressions shows what an entry looks like",
                   "%s:%zu: %s", reader->path, reader->number, problem);
    reader->has_failed = true;
    return false;
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* The next that is neither blank nor a comment, trimmed; or NULL. */
static char *next_line(struct reader *reader)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    while (!reader->has_failed && fgets(reader->buffer, sizeof reader->buffer, reader->file)) {
        char *line = reader->buffer;
        size_t length = strlen(line);
        if (!reader->number++ && starts_with(line, byte_order_mark))
            line += strlen(byte_order_mark);
        if ((!length || reader->buffer[length - 1] != '\n') && !feof(reader->file))
            refuse(reader, "the line is too long, or the file is not text in UTF-8");
        for (char *end = reader->buffer + length; end > line && isspace((uint8_t)end[-1]);)
            *--end = 0;
        if (strchr(line, '\r'))
            refuse(reader, "its lines end in a carriage return, and must in a line feed");
        line += strspn(line, " \t");
        if (*line && *line != '#' && !reader->has_failed)
            return line;
    }
    if (ferror(reader->file))
        refuse(reader, strerror(errno));
    return NULL;
}

static char *line_of_entry(struct reader *reader)
{
    static char end[] = "}";
    char *line = next_line(reader);
    if (!line)
        refuse(reader, "the file ends inside an entry");
    return line ?: end;
}

static bool is_known_kind(const char *kind)
{
    static const char *const kinds[] = {
        "Addr",    "Value", "Cond",    "Free",       "Leak",        "Param",    "Jump",   "Overlap",
        "CoreMem", "User",  "Mempool", "FishyValue", "ReallocZero", "BadAlign", "BadSize"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (starts_with(kind, kinds[i]) &&
            !kind[strlen(kinds[i]) + strspn(kind + strlen(kinds[i]), "0123456789")])
            return true;
    return false;
}

static void read_kind(struct reader *reader, struct suppression *out)
{
    char *tools = line_of_entry(reader);
    char *kind = strchr(tools, ':');
    if (!kind)
        return (void)refuse(reader, "expected a line such as Memcheck:Cond");
    *kind++ = 0;
    for (const char *tool; (tool = strsep(&tools, ","));)
        if (!strcmp(tool, "Memcheck") && !out->kind)
            out->kind = strdup(kind);
    if (out->kind && !is_known_kind(kind))
        refuse(reader, "Memcheck has no such kind of error");
}

static unsigned read_leak_kinds(struct reader *reader, char *list)
{
    static const char *const names[] = {"definite",  "indirect", "possible",
                                        "reachable", "none",     "all"};
    unsigned set = 0;
    for (const char *name; (name = strsep(&list, ", \t"));) {
        size_t i = 0;
        while (i < COUNT_OF(names) && strcmp(name, names[i]) != 0)
            i++;
        if (*name && i == COUNT_OF(names))
            refuse(reader, "there is no such kind of leak");
        set |= i == COUNT_OF(names) - 1 ? ALL_LEAKS : 1U << i;
    }
    return set;
}

static bool is_pattern(const char *line)
{
    return starts_with(line, "fun:") || starts_with(line, "obj:") || starts_with(line, "src:") ||
           !strcmp(line, "...");
}

static void read_entry(struct reader *reader)
{
    static const char leak_kinds[] = "match-leak-kinds:";
    struct suppression entry = {.leaks = ALL_LEAKS};
    line_of_entry(reader); /* its name */
    read_kind(reader, &entry);
    bool has_detail =
        !entry.kind || !strcmp(entry.kind, "Param") || !strcmp(entry.kind, "FishyValue");
    for (char *line; strcmp(line = line_of_entry(reader), "}") != 0;) {
        if (is_pattern(line) && entry.count < MOST_PATTERNS)
            PUSH(entry.patterns, entry.count, strdup(line));
        else if (starts_with(line, leak_kinds) && !entry.count)
            entry.leaks = read_leak_kinds(reader, line + strlen(leak_kinds));
        else if (has_detail && !entry.count && !entry.parameter)
            entry.parameter = strdup(line);
        else if (entry.kind)
            refuse(reader, "expected fun:, obj:, src:, ... or }, and at most 500 of them");
    }
    if (!entry.count)
        refuse(reader, "the entry has no frame");
    PUSH(suppressions, suppression_count, entry);
}

void suppressions_read(const char *path)
{
    struct reader reader = {.file = fopen(path, "re"), .path = path};
    if (!reader.file)
        return perch_fail("check the path", "cannot read the suppressions in '%s': %s", path,
                          strerror(errno));
    for (const char *line; (line = next_line(&reader));)
        if (!strcmp(line, "{") || refuse(&reader, "expected {"))
            read_entry(&reader);
    fclose(reader.file);
}

/* Only * and ? are special. */
static bool fits(const char *pattern, const char *text)
{
    const char *after_star = NULL;
    const char *tried = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            tried = text;
        } else if (*pattern == '?' || *pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++tried;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

/* Valgrind has its own copies of the functions that memcheck hooks, and a name for libc's start. */
static bool fits_frame(const char *pattern, const struct frame *frame)
{
    const char *wanted = pattern + strlen("fun:");
    const char *symbol = frame->symbol ?: "???";
    char place[LONGEST_LINE];
    if (*pattern == 'f')
        return fits(wanted, symbol) ||
               (starts_with(symbol, "__libc_start_") && fits(wanted, "(below main)")) ||
               (!strcmp(symbol, "memmove") && starts_with(wanted, "memcpy"));
    if (*pattern == 'o')
        return fits(wanted, frame->module ?: "???") ||
               (frame->is_replaced && strstr(wanted, "vgpreload"));
    snprintf(place, sizeof place, "%s:%u", basename(frame->file ?: "???"), frame->line);
    return fits(wanted, place) || fits(wanted, basename(frame->file ?: "???"));
}

/* The patterns need only fit the innermost frames. */
static bool fits_stack(const struct suppression *entry, struct frames stack)
{
    size_t after_dots = 0;
    size_t tried = 0;
    for (size_t pattern = 0, frame = 0; pattern < entry->count;) {
        if (*entry->patterns[pattern] == '.') {
            after_dots = ++pattern;
            tried = frame;
        } else if (frame < stack.count &&
                   fits_frame(entry->patterns[pattern], &stack.items[frame])) {
            pattern++;
            frame++;
        } else if (after_dots && tried < stack.count) {
            pattern = after_dots;
            frame = ++tried;
        } else {
            return false;
        }
    }
    return true;
}

static const char *kind_of(const struct error *error)
{
    static const char *const kinds[FAULTS] = {"Addr",  "Addr", "Cond", "Value",   "Param",
                                              "Param", "Free", "Free", "Overlap", "FishyValue",
                                              "Leak",  "Leak", "Leak"};
    static char text[32];
    bool has_size = error->fault <= FAULT_WRITE || error->fault == FAULT_VALUE;
    snprintf(text, sizeof text, has_size ? "%s%u" : "%s", kinds[error->fault], error->size);
    return text;
}

/* Valgrind may say more, as in socketcall.sendto(msg) or writev(vector[...]). */
static bool fits_parameter(const char *wanted, const struct error *error)
{
    char own[128];
    snprintf(own, sizeof own, "%s(%s", error->function, error->parameter);
    const char *found = wanted ? strstr(wanted, own) : NULL;
    return found && (found == wanted || found[-1] == '.') && !isalnum((uint8_t)found[strlen(own)]);
}

/* How much a string function reads at once is up to its copy. */
static bool fits_kind(const char *wanted, const struct error *error)
{
    bool has_any_size =
        error->fault <= FAULT_WRITE && error->stack.count && error->stack.items->is_replaced;
    return wanted &&
           (!strcmp(wanted, kind_of(error)) || (has_any_size && starts_with(wanted, "Addr")));
}

bool suppressions_match(const struct error *error)
{
    for (const struct suppression *entry = suppressions;
         entry && entry < suppressions + suppression_count; entry++)
        if (fits_kind(entry->kind, error) &&
            (!error->function || fits_parameter(entry->parameter, error)) &&
            (error->fault < FAULT_LEAK_DEFINITE ||
             entry->leaks >> (error->fault - FAULT_LEAK_DEFINITE) & 1) &&
            fits_stack(entry, error->stack))
            return true;
    return false;
}

void suppression_print(const struct error *error)
{
    static const char *const leaks[] = {"definite", "indirect", "possible"};
    printf("{\n   name-this\n   Memcheck:%s\n", kind_of(error));
    if (error->function)
        printf("   %s(%s)\n", error->function, error->parameter);
    if (error->fault >= FAULT_LEAK_DEFINITE)
        printf("   match-leak-kinds: %s\n", leaks[error->fault - FAULT_LEAK_DEFINITE]);
    for (size_t i = 0; i < frames_shown(error->stack); i++) {
        const struct frame *frame = &error->stack.items[i];
        printf("   %s:%s\n", frame->symbol ? "fun" : "obj", perch_escape(frame->symbol ?: frame->module ?: "*"));
    }
    puts("}");
}
