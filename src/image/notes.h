/* ELF notes, from untrusted bytes. */
#pragma once

#include "base/core.h"

/* The value of one among the notes of a segment with the given alignment. It points into `notes`,
 * and is empty if there is none. */
struct bytes image_notes_find(struct bytes notes, uint64_t alignment, const char *owner,
                              uint32_t type);
struct bytes image_notes_build_id(struct bytes notes, uint64_t alignment);
