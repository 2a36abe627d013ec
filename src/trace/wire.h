/* The numbers, texts and byte strings that a trace file is made of. */
#pragma once

#include "base/vec.h"

#include <endian.h>
#include <string.h>

enum {
    WIRE_MAX_TEXT = 1 << 16 /* longer text is cut when written */
};

/* Bytes being written. The vec_ macros work on it. */
struct wire_out {
    uint8_t *items;
    size_t count;
    size_t capacity;
};

void wire_put_raw(struct wire_out *out, struct bytes bytes);
void wire_put_number(struct wire_out *out, uint64_t number);
/* A value that is near `base`, on either side. */
void wire_put_near(struct wire_out *out, uint64_t value, uint64_t base);
void wire_put_bytes(struct wire_out *out, struct bytes bytes);
void wire_put_text(struct wire_out *out, const char *text);

/* Values that are each near the one before. All zero is empty. */
struct wire_series {
    struct wire_out out;
    uint64_t last;
};

static inline void wire_series_add(struct wire_series *series, uint64_t value)
{
    wire_put_near(&series->out, value, series->last);
    series->last = value;
}

static inline void wire_series_clear(struct wire_series *series)
{
    series->out.count = series->last = 0;
}

static inline struct bytes wire_written(const struct wire_out *out)
{
    return (struct bytes){out->items, out->count};
}

/* Untrusted bytes being read. A read that does not fit sets `bad`, empties `rest` and gives zero
 * or nothing, so that a caller can read a whole record and check once.
 * Texts and byte strings point into the input. */
struct wire_in {
    struct bytes rest;
    bool bad;
};

struct bytes wire_get_raw(struct wire_in *in, uint64_t size);
struct bytes wire_get_bytes(struct wire_in *in);
const char *wire_get_text(struct wire_in *in);

/* Marks the input as bad unless the condition holds. */
static inline void wire_require(struct wire_in *in, bool condition)
{
    if (!condition) {
        in->bad = true;
        in->rest.size = 0;
    }
}

/* For wire_get_number, which reads the usual single byte by itself. */
uint64_t wire_get_long_number(struct wire_in *in);

static inline uint64_t wire_get_number(struct wire_in *in)
{
    if (!in->rest.size || *in->rest.data > INT8_MAX)
        return wire_get_long_number(in);
    in->rest.size--;
    return *in->rest.data++;
}

static inline uint32_t wire_get_at_most(struct wire_in *in, uint32_t max)
{
    uint64_t number = wire_get_number(in);
    wire_require(in, number <= max);
    return in->bad ? 0 : (uint32_t)number;
}

static inline uint32_t wire_get_u32(struct wire_in *in)
{
    return wire_get_at_most(in, UINT32_MAX);
}

static inline uint64_t wire_get_near(struct wire_in *in, uint64_t base)
{
    uint64_t folded = wire_get_number(in);
    return base + ((folded >> 1) ^ -(folded & 1));
}

/* Little-endian words, at any alignment. */
#define WIRE_WORD(bits)                                                    \
    static inline uint##bits##_t wire_load##bits(const uint8_t *from)      \
    {                                                                      \
        uint##bits##_t word;                                               \
        memcpy(&word, from, sizeof word);                                  \
        return le##bits##toh(word);                                        \
    }                                                                      \
    static inline void wire_store##bits(uint8_t *to, uint##bits##_t value) \
    {                                                                      \
        uint##bits##_t word = htole##bits(value);                          \
        memcpy(to, &word, sizeof word);                                    \
    }

WIRE_WORD(16)
WIRE_WORD(32)
WIRE_WORD(64)
