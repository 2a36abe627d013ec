/* Small text files, such as those in /proc. */
#pragma once

#include "base/core.h"

/* Reads all the rest. NULL on failure, with errno. `size` may be NULL. The caller frees it. */
char *file_read_text(int fd, size_t *size);

/* The number that follows the label, or 0. */
uint64_t text_number_after(const char *text, const char *label, int base);
