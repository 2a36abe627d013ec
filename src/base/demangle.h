/* The names that C++ and Rust symbols stand for. Symbols are untrusted. */
#pragma once

#include "base/core.h"

/* Keeps a suffix such as "@plt" or ".cold". A symbol that is not mangled, or whose name would be
 * absurdly long, is copied. The caller frees the result. */
char *demangle(const char *symbol, bool with_parameters);
