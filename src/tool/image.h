/* The copy of a tool that goes into targets: its code and constants, and none of its variables. */
#pragma once

#include "base/error.h"

struct tool_image;

/* Of the shared object that has this function. */
struct tool_image *tool_image_new(void *function);
size_t tool_image_size(const struct tool_image *image);

/* Checks that a handler and all that it calls can run in a target, and gives its offset. */
MUST_USE struct error *tool_image_admit(struct tool_image *image, void *handler, uint32_t *offset);

/* Writes it to zeroed memory, for a target that has it and the runtime at these addresses. */
void tool_image_copy(const struct tool_image *image, uint8_t *out, addr_t address, addr_t runtime);
