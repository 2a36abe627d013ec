/* Which function, or inlined copy of one, a statement belongs to, by DWARF. */
#pragma once

#include "image/lines.h"

struct image_scopes;

/* NULL if the file has no DWARF, or another build id. The descriptor must outlive the result. */
struct image_scopes *image_scopes_open(int fd, struct bytes build_id);

/* Accepts NULL. */
void image_scopes_free(struct image_scopes *scopes);

/* Fills in `scope` and `is_in_function` of the statements of this line. */
void image_scopes_assign(struct image_scopes *scopes, uint32_t line,
                         struct image_statements *statements);
