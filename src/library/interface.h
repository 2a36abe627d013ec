/* Where the library's own types meet the public ones. */
#pragma once

#include "base/error.h"

#include <perch/perch.h>

/* Takes over the error, which may be NULL. */
MUST_USE struct perch_error *error_publish(struct error *error);

/* Copies a structure that starts with its size, from whichever release the caller was built for. */
MUST_USE struct error *sized_copy(void *out, size_t size, const void *given, const char *name);
