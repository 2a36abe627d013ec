/* Separate debug files, by build id. */
#pragma once

#include "image/file.h"

/* Opens /usr/lib/debug/.build-id/XX/REST.debug as a process with the given root directory would
 * see it, or returns -1. Whoever owns that tree cannot lead us out of it, or make us open anything
 * but a regular file. What the file holds is for the caller to check. */
int image_debug_file_open(int root, struct bytes build_id);

/* The one with this build id under `root`, which may be -1, or else under our own; or NULL.
 * `fd` is what it reads from, or -1. The caller ends both. */
Elf *image_debug_file_find(int root, struct bytes build_id, int *fd);
