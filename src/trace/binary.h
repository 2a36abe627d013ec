/* A file of code, however often and wherever it was mapped. Its addresses are ELF addresses,
 * except that code with no file keeps its run-time addresses.
 * All zero is empty. Add to it, call binary_index, then look things up. */
#pragma once

#include "trace/records.h"
#include "trace/spans.h"

struct binary {
    size_t index; /* in the list that it is in */
    const char *path;
    const char *name;     /* the last part of the path */
    const char *build_id; /* in hex; may be empty */
    uint64_t fingerprint; /* as in struct trace_module */
    const char *cpu;
    struct range mapped;  /* covers its mappings */
    uint64_t file_offset; /* of the start of that */
    uint64_t first_load;  /* as in struct trace_module */
    uint64_t bias;        /* of its first mapping */

    struct spans symbols;   /* text: the mangled name */
    struct spans lines;     /* text: the file; number: the line */
    struct spans functions; /* number: the start of the function that this code belongs to */
    struct spans code;      /* number: an index into `blocks` */
    VEC(struct trace_block) blocks;
    struct map known_blocks;

    /* What the reader has asked for. */
    bool is_left_out;
    bool is_narrowed; /* to the following */
    struct spans wanted;
};

struct location {
    const struct binary *binary; /* never NULL */
    addr_t address;
};

/* A build id as struct binary has it. The caller frees it. */
char *build_id_text(struct bytes build_id);

enum {
    MAX_BUILD_ID = 64 /* bytes; more are ignored */
};

/* Turns hex into bytes, as far as it is hex and they fit. Returns their number. */
size_t bytes_from_hex(const char *hex, uint8_t *out, size_t room);

static inline bool binary_is_anonymous(const struct binary *binary)
{
    return !__builtin_strncmp(binary->path, "[anon", sizeof "[anon" - 1);
}

void binary_add_mapping(struct binary *binary, struct range range, uint64_t file_offset);

/* Copies the bytes. Returns false for a repeat. */
bool binary_add_block(struct binary *binary, const struct trace_block *block);
void binary_index(struct binary *binary);
void binary_free(struct binary *binary);

/* One that holds the location, or NULL. */
const struct trace_block *location_block(struct location location);

/* The end of the first branch from the location on, or of the known code if that comes first. */
addr_t location_run_end(struct location location);

static inline bool location_is_in_wanted_function(struct location location)
{
    return !location.binary->is_narrowed || spans_find(&location.binary->wanted, location.address);
}

static inline bool location_is_wanted(struct location location)
{
    return !location.binary->is_left_out && location_is_in_wanted_function(location);
}

static inline int location_compare(struct location a, struct location b)
{
    if (a.binary != b.binary)
        return ORDER(a.binary->index, b.binary->index);
    return ORDER(a.address, b.address);
}

static inline bool location_equal(struct location a, struct location b)
{
    return a.binary == b.binary && a.address == b.address;
}
