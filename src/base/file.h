/* Small text files, such as those in /proc. */
#pragma once

#include "base/core.h"

/* Reads all the rest. NULL on failure, with errno. `size` may be NULL. The caller frees it. */
char *file_read_text(int fd, size_t *size);

/* Opens a file for reading unless it is a device or the like, which to open has effects. Else -1.
 */
int file_open_regular(const char *path);

/* The whole of a small one, or NULL. */
char *file_read_regular(const char *path, size_t max_size, size_t *size);

/* The number that follows the label, or 0. */
uint64_t text_number_after(const char *text, const char *label, int base);
