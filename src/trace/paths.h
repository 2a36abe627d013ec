/* Takes a chunk of paths apart into segments, and segments into tokens. */
#pragma once

#include "trace/format.h"
#include "trace/records.h"

struct paths {
    uint32_t version; /* of the file */
    struct bytes all_segments;
    struct bytes all_tokens;
    struct wire_in segments;
    struct wire_in tokens;
    uint64_t last_time;
    size_t address_count;
    addr_t addresses[PATHS_MAX_ADDRESSES];
};

struct token {
    unsigned outcomes; /* its first byte: see format.h */
    bool last;
    addr_t address; /* the segment's end if last, else 0 if the byte is full, else the target */
};

/* A cursor over the tokens of a segment. A copy can be read on its own. */
struct tokens {
    const struct paths *paths;
    const uint8_t *next;
    const uint8_t *last; /* the segment's last byte */
    addr_t end;
};

/* Returns false unless every segment of the chunk can be taken out. One byte past the body must be
 * readable, and the body must outlast its segments. */
MUST_USE bool paths_begin(struct paths *paths, struct bytes body, uint32_t version);

/* Goes back to the first segment. */
void paths_rewind(struct paths *paths);

/* Returns false after the last segment. */
bool paths_next(struct paths *paths, struct trace_segment *segment, struct tokens *tokens);

/* Do not go past the last token. Bytes that make no sense give a token whose `outcomes` is 0. */
static inline struct token tokens_next(struct tokens *tokens)
{
    const uint8_t *next = tokens->next;
    if (__builtin_expect(next >= tokens->last, false))
        return (struct token){next == tokens->last ? *next : 0, true, tokens->end};

    /* Whether a target follows cannot be predicted, hence a mask rather than a branch. */
    size_t has_target = -(size_t)(*next < TOKEN_FULL);
    size_t index = wire_load16(next + 1) & has_target;
    if (__builtin_expect(index >= tokens->paths->address_count, false))
        return (struct token){0, true, tokens->end};
    tokens->next += 1 + (sizeof(uint16_t) & has_target);
    return (struct token){*next, false, tokens->paths->addresses[index]};
}
