#include "lexer.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

static const char *const symbols[] = {
    "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "+=", "-=", "*=",
    "/=",  "%=",  "&=", "|=", "^=", "->", "+",  "-",  "*",  "/",  "%",  "&",  "|",  "^",  "~",
    "!",   "<",   ">",  "=",  "?",  ":",  ";",  ",",  ".",  "(",  ")",  "[",  "]",  "{",  "}",
};

/* With those that come along when a script is copied from a page or a document. */
static const char *const spaces[] = {
    " ",      "\t",     "\n",     "\r",     "\f",     "\v",     "\u00a0", "\u2002",
    "\u2003", "\u2007", "\u2009", "\u200b", "\u202f", "\u3000", "\ufeff",
};

static const char *const curly_quotes[] = {"\u201c", "\u201d", "\u201e", "\u2018", "\u2019", "'"};

static bool starts_with(const char *text, const char *prefix)
{
    return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *find_prefix(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (starts_with(text, prefixes[i]))
            return prefixes[i];
    return NULL;
}

static struct span span_at(const struct script *script, const char *start, size_t size)
{
    uint32_t offset = (uint32_t)(start - script->source);
    return (struct span){offset, offset + (uint32_t)size};
}

size_t space_at(const char *text)
{
    const char *space = find_prefix(text, spaces, COUNT_OF(spaces));
    return space ? strlen(space) : 0;
}

static const char *skip_blanks(struct script *script, const char *at)
{
    for (;;) {
        if (space_at(at)) {
            at += space_at(at);
        } else if (starts_with(at, "//") || starts_with(at, "#!")) {
            at += strcspn(at, "\r\n");
        } else if (starts_with(at, "/*")) {
            const char *end = strstr(at + 2, "*/");
            if (!end)
                script_complain(script, span_at(script, at, 2),
                                "end it with */, or put a space between / and *",
                                "this comment does not end");
            at = end + 2;
        } else {
            return at;
        }
    }
}

static bool raise_by_exponent(const char *digits, uint64_t *number)
{
    if (!*digits || strlen(digits) > 2 || digits[strspn(digits, DIGITS)])
        return false;
    for (long left = strtol(digits, NULL, 10); left > 0; left--)
        if (__builtin_mul_overflow(*number, 10, number))
            return false;
    return true;
}

bool read_number(const char *text, uint64_t *out)
{
    char plain[64];
    size_t length = 0;
    if (!isdigit((unsigned char)*text) || strlen(text) >= sizeof plain)
        return false;
    for (; *text; text++)
        if (*text != '_')
            plain[length++] = *text;
    plain[length] = '\0';
    char *end;
    errno = 0;
    *out = strtoull(plain, &end, 0);
    if (errno)
        return false;
    if (*end == 'e' || *end == 'E')
        return raise_by_exponent(end + 1, out);
    return strlen(end) <= 3 && !end[strspn(end, "uUlL")];
}

const char *read_parameter(struct script *script, const char **cursor)
{
    const char *start = *cursor;
    *cursor += strspn(start, DIGITS);
    uint64_t number = strtoull(start, NULL, 10);
    if (!number)
        script_complain(script, span_at(script, start - 1, 2), "the first parameter is $1",
                        "there is no $0");
    return number <= script->parameter_count ? script->parameters[number - 1] : "";
}

static const char *scan_parameter(struct script *script, const char *at, struct token *token)
{
    const char *text = token->text = read_parameter(script, &at);
    bool is_negative = *text == '-';
    token->kind =
        !*text || read_number(text + is_negative, &token->number) ? TOKEN_NUMBER : TOKEN_TEXT;
    if (is_negative)
        token->number = -token->number;
    return at;
}

/* `at` is behind the backslash. */
static const char *scan_escape(struct script *script, const char *at, char *out)
{
    static const char letters[] = "ntre\"\\";
    const char *letter = *at ? strchr(letters, *at) : NULL;
    if (letter) {
        *out = "\n\t\r\033\"\\"[letter - letters];
        return at + 1;
    }
    bool is_hex = *at == 'x' || *at == 'X';
    char digits[4] = "";
    memcpy(digits, at + is_hex, strnlen(at + is_hex, is_hex ? 2 : 3));
    char *end;
    unsigned long value = strtoul(digits, &end, is_hex ? 16 : 8);
    if (!isxdigit((unsigned char)*digits) || !value || value > UINT8_MAX)
        script_complain(script, span_at(script, at - 1, *at ? 2 : 1),
                        "there are \\n, \\t, \\r, \\e, \\\", \\\\, \\1 to \\377 and \\x01 to \\xff",
                        "this is no escape sequence");
    *out = (char)value;
    return at + is_hex + (end - digits);
}

static const char *scan_text(struct script *script, const char *quote, struct token *token)
{
    const char *end = quote + 1;
    for (; *end != '"'; end += *end == '\\' && end[1] ? 2 : 1)
        if (!*end || *end == '\n' || *end == '\r')
            script_complain(script, span_at(script, quote, (size_t)(end - quote)),
                            "end it with a straight \" on the same line",
                            "this string does not end");
    char *text = script_allocate(script, (size_t)(end - quote));
    token->kind = TOKEN_TEXT;
    token->text = text;
    for (const char *at = quote + 1; at < end; text++)
        if (*at == '\\')
            at = scan_escape(script, at + 1, text);
        else
            *text = *at++;
    return end + 1;
}

static const char *scan_word(struct script *script, const char *at, struct token *token)
{
    size_t length = 1 + strspn(at + 1, WORD_CHARACTERS);
    token->text = script_format(script, "%.*s", (int)length, at);
    token->kind = *at == '@' ? TOKEN_MAP : *at == '$' ? TOKEN_VARIABLE : TOKEN_WORD;
    if (*at == '$' && length == 1)
        script_complain(script, span_at(script, at, 1), "write a variable as $name",
                        "this $ has no name");
    if (!isdigit((unsigned char)*at))
        return at + length;
    if (!read_number(token->text, &token->number) || at[length] == '.')
        script_complain(script, span_at(script, at, length),
                        "numbers are whole and have 64 bits, such as 42, 0x2a, 052 or 1e6",
                        "this is no number");
    token->kind = TOKEN_NUMBER;
    token->text = NULL;
    return at + length;
}

__attribute__((noreturn)) static void refuse_character(struct script *script, const char *at)
{
    int size = 1;
    while (size < 4 && (at[size] & 0xc0) == 0x80)
        size++;
    struct span span = span_at(script, at, (size_t)size);
    if (*at == '#')
        script_complain(script, span, "comments start with //; for fields, cast and add offsets",
                        "#include, #define and the like are not supported");
    bool is_quote = find_prefix(at, curly_quotes, COUNT_OF(curly_quotes));
    script_complain(script, span,
                    is_quote ? "put strings in straight double quotes: \""
                             : "outside strings and comments, use only ASCII's letters and signs",
                    "the character %.*s has no meaning here", size, at);
}

static const char *scan(struct script *script, const char *at, struct token *token)
{
    if (!*at)
        return at;
    if (*at == '"')
        return scan_text(script, at, token);
    if (*at == '$' && isdigit((unsigned char)at[1]))
        return scan_parameter(script, at + 1, token);
    if (starts_with(at, "$#")) {
        *token = (struct token){.kind = TOKEN_NUMBER, .number = script->parameter_count};
        return at + 2;
    }
    if (strchr("@$" WORD_CHARACTERS, *at))
        return scan_word(script, at, token);
    token->text = find_prefix(at, symbols, COUNT_OF(symbols));
    if (!token->text)
        refuse_character(script, at);
    bool ends_predicate = *at == '/' && *skip_blanks(script, at + 1) == '{';
    token->kind = ends_predicate ? TOKEN_PREDICATE_END : TOKEN_SYMBOL;
    return at + strlen(token->text);
}

void lexer_seek(struct lexer *lexer, uint32_t offset)
{
    struct script *script = lexer->script;
    const char *start = skip_blanks(script, script->source + offset);
    struct token token = {.kind = TOKEN_END};
    const char *end = scan(script, start, &token);
    token.span = token.kind == TOKEN_END ? (struct span){offset, offset}
                                         : span_at(script, start, (size_t)(end - start));
    lexer->token = token;
    lexer->previous_end = offset;
}

struct token lexer_take(struct lexer *lexer)
{
    struct token token = lexer->token;
    lexer_seek(lexer, token.span.end);
    return token;
}

bool lexer_is(const struct lexer *lexer, const char *text)
{
    const struct token *token = &lexer->token;
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) &&
           strcmp(token->text, text) == 0;
}

bool lexer_accept(struct lexer *lexer, const char *text)
{
    if (!lexer_is(lexer, text))
        return false;
    lexer_take(lexer);
    return true;
}

void lexer_miss(struct lexer *lexer, const char *wanted, const char *remedy)
{
    struct span span = lexer->token.span;
    if (lexer->token.kind == TOKEN_END)
        script_complain(lexer->script, span, remedy, "expected %s, but the script ends", wanted);
    script_complain(lexer->script, span, remedy, "expected %s, but found '%.*s'", wanted,
                    (int)(span.end - span.start), lexer->script->source + span.start);
}

void lexer_expect(struct lexer *lexer, const char *text, const char *remedy)
{
    if (!lexer_accept(lexer, text))
        lexer_miss(lexer, script_format(lexer->script, "'%s'", text), remedy);
}
