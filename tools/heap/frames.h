/* Stacks for people: with names, source lines, and the functions that were inlined. */
#pragma once

#include "heap.h"

#include <jansson.h>

/* Any of the texts may be NULL. They come from the target. */
struct frame {
    perch_addr address;
    const char *symbol;
    const char *name;
    const char *module; /* its path */
    perch_addr in_module;
    const char *file;
    uint32_t line;
    bool is_inlined;
    bool is_replaced; /* by a tool's model of the function */
};

struct frames {
    struct frame *items;
    size_t count;
};

/* They are never freed. */
struct frames frames_of(const struct perch_process *process, struct stack stack);

/* "name (file:line)", or as much of that as is known. */
void frame_print(const struct frame *frame);
json_t *frame_json(const struct frame *frame);

/* These three leave out what has called main. */
size_t frames_shown(struct frames frames);
void frames_print(struct frames frames, const char *indent);
json_t *frames_json(struct frames frames);

/* The first takes NULL, and any bytes. */
json_t *json_of_text(const char *text);
json_t *json_of_count(uint64_t count);
json_t *json_of_address(perch_addr address);

/* To standard output. It takes the value over. */
void json_print(json_t *root);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
