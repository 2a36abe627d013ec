#include "arch/syntax.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

static void move_to(const char **text, const char *end)
{
    *text = end + strspn(end, " ");
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((uint8_t)text[length]) || text[length] == '_' || text[length] == '.')
        length++;
    return length;
}

bool syntax_take(const char **text, const char *expected)
{
    if (strncmp(*text, expected, strlen(expected)) != 0)
        return false;
    move_to(text, *text + strlen(expected));
    return true;
}

bool syntax_take_word(const char **text, const char *expected)
{
    return name_length(*text) == strlen(expected) && syntax_take(text, expected);
}

bool syntax_take_number(const char **text, int64_t *out)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(*text, &end, 0);
    if (end == *text || errno)
        return false;
    *out = (int64_t)number;
    move_to(text, end);
    return true;
}

static bool take_term(const char **text, struct written_operand *out)
{
    int64_t number;
    if (syntax_take_number(text, &number))
        return !__builtin_add_overflow(out->offset, number, &out->offset);
    size_t length = name_length(*text);
    if (length == 0 || out->symbol.size > 0)
        return false;
    out->symbol = (struct bytes){(const uint8_t *)*text, length};
    move_to(text, *text + length);
    return true;
}

bool syntax_take_sum(const char **text, struct written_operand *out)
{
    do {
        if (!take_term(text, out))
            return false;
    } while (**text == '-' || syntax_take(text, "+"));
    return true;
}
