/* Reads a script one token ahead, and the names of probes, which have rules of their own. */
#pragma once

#include "script.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NUMBER,
    TOKEN_TEXT,
    TOKEN_WORD,
    TOKEN_MAP,
    TOKEN_VARIABLE,
    TOKEN_SYMBOL,
    TOKEN_PREDICATE_END, /* a slash in front of a brace */
};

/* A parameter becomes a number or a text. */
struct token {
    enum token_kind kind;
    struct span span;
    const char *text; /* NULL for a number that is no parameter */
    uint64_t number;
};

struct lexer {
    struct script *script;
    struct token token;
    uint32_t previous_end;
};

/* Reads the token at or after the offset. */
void lexer_seek(struct lexer *lexer, uint32_t offset);

/* Returns the current token, and reads the next. */
struct token lexer_take(struct lexer *lexer);

/* For words and symbols. */
bool lexer_is(const struct lexer *lexer, const char *text);
bool lexer_accept(struct lexer *lexer, const char *text);
void lexer_expect(struct lexer *lexer, const char *text, const char *remedy);
__attribute__((noreturn)) void lexer_miss(struct lexer *lexer, const char *wanted,
                                          const char *remedy);

/* The size of the white space character there, or 0. */
size_t space_at(const char *text);

/* Decimal, octal or hexadecimal, as in C; also 1_000 and 1e6. */
bool read_number(const char *text, uint64_t *out);

/* The text of $N, for the digits at `*cursor`, which it passes. "" if it is not given. */
const char *read_parameter(struct script *script, const char **cursor);

struct point *parse_point(struct lexer *lexer);
