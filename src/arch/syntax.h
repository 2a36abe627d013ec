/* What the CPUs' assembly languages share. Each function moves past what it finds, and past the
 * spaces after that. */
#pragma once

#include "arch/isa.h"

bool syntax_take(const char **text, const char *expected);

/* The same, unless that is only the start of a name. */
bool syntax_take_word(const char **text, const char *expected);

bool syntax_take_number(const char **text, int64_t *out);

/* Numbers and at most one symbol, as in 8+table. It may move even if it fails. */
bool syntax_take_sum(const char **text, struct written_operand *out);
