#include "script.h"

#include <perch/tool.h>

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHOWN_BEFORE = 100, /* bytes of a long line */
    SHOWN_AFTER = 60,
};

struct allocation {
    struct allocation *next;
    max_align_t data[];
};

void *script_allocate(struct script *script, size_t size)
{
    struct allocation *allocation = calloc(1, sizeof *allocation + size);
    if (!allocation)
        abort();
    allocation->next = script->allocations;
    script->allocations = allocation;
    return allocation->data;
}

char *script_format(struct script *script, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = script_allocate(script, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void script_free(struct script *script)
{
    while (script->allocations) {
        struct allocation *first = script->allocations;
        script->allocations = first->next;
        free(first);
    }
}

void script_complain(struct script *script, struct span span, const char *remedy,
                     const char *format, ...)
{
    struct complaint *complaint = &script->complaint;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint->cause, sizeof complaint->cause, format, arguments);
    va_end(arguments);
    complaint->span = span;
    complaint->remedy = remedy;
    longjmp(*script->escape, 1);
}

bool script_try(struct script *script, void (*work)(void *), void *context)
{
    jmp_buf here;
    jmp_buf *outer = script->escape;
    script->escape = &here;
    if (setjmp(here)) {
        script->escape = outer;
        return false;
    }
    work(context);
    script->escape = outer;
    return true;
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static int characters_in(const char *text, size_t size)
{
    int count = 0;
    for (size_t i = 0; i < size; i++)
        count += !continues_character(text[i]);
    return count;
}

/* Returns its start. */
static size_t find_line(const char *source, size_t offset, unsigned *number)
{
    size_t start = 0;
    *number = 1;
    for (size_t i = 0; i < offset; i++)
        if (source[i] == '\n' || (source[i] == '\r' && source[i + 1] != '\n')) {
            start = i + 1;
            ++*number;
        }
    return start;
}

const char *script_position(struct script *script, struct span span)
{
    unsigned line;
    size_t start = find_line(script->source, span.start, &line);
    return script_format(script, "%s:%u:%d", script->name, line,
                         1 + characters_in(script->source + start, span.start - start));
}

/* Prints up to SHOWN_BEFORE bytes, and returns how many columns that took. */
static int show_part(const char *text, size_t size, FILE *out)
{
    char part[SHOWN_BEFORE + 1] = "";
    for (size_t i = 0; i < size; i++)
        part[i] = (char)(text[i] == '\t' || text[i] == '\r' ? ' ' : text[i]);
    const char *shown = perch_escape(part);
    fputs(shown, out);
    return characters_in(shown, strlen(shown));
}

void script_show(const struct script *script, struct span span, FILE *out)
{
    const char *source = script->source;
    unsigned line;
    size_t start = find_line(source, span.start, &line);
    size_t end = span.start + strcspn(source + span.start, "\r\n");
    while (span.start - start > SHOWN_BEFORE ||
           (start < span.start && continues_character(source[start])))
        start++;
    while (end - span.start > SHOWN_AFTER || (end > span.start && continues_character(source[end])))
        end--;
    size_t marked_end = span.end < end ? span.end : end;

    fprintf(out, "%5u | ", line);
    int indent = show_part(source + start, span.start - start, out);
    int width = show_part(source + span.start, marked_end - span.start, out);
    show_part(source + marked_end, end - marked_end, out);
    fprintf(out, "\n      | %*s^", indent, "");
    for (int i = 1; i < width; i++)
        fputc('~', out);
    fputc('\n', out);
}
