/* The layout of a trace file, for the writer and the reader. See docs/trace-format.md. */
#pragma once

#include "trace/wire.h"

#define FORMAT_MAGIC "\x89PERCH\r\n"

enum {
    FORMAT_VERSION = 3,
    FORMAT_MAGIC_SIZE = sizeof FORMAT_MAGIC - 1,
    FORMAT_HEADER_SIZE = FORMAT_MAGIC_SIZE + sizeof(uint32_t),
};

/* Readers skip chunks of other types. */
enum chunk_type {
    CHUNK_RECORDS = 1,
    CHUNK_PATHS = 2,
    CHUNK_COUNTS = 3,           /* records too, but only those of counts */
    CHUNK_TREE = 4,             /* likewise for those of a call tree */
    CHUNK_ESTIMATED_COUNTS = 5, /* a sum's two again, with each part scaled by its own factor */
    CHUNK_ESTIMATED_TREE = 6,
    CHUNK_JOURNAL = 7, /* of `perch adapt` */
    CHUNK_REFERENCES = 8,
};

enum {
    CHUNK_HEADER_SIZE = 24,
    CHUNK_MAX_SIZE = 1 << 26, /* both before and after compression */
};

/* The header has a checksum of its own, so a reader can trust it to step over a damaged body. */
struct chunk_header {
    uint32_t type;
    uint32_t stored_size;
    uint32_t size;
    uint64_t checksum; /* of the stored bytes */
};

/* A body on its way to the file, in two parts so that the large one need not be copied. */
struct chunk_body {
    struct wire_out head;
    struct wire_out tail;
};

uint64_t chunk_checksum(struct bytes stored);
void chunk_header_store(uint8_t to[CHUNK_HEADER_SIZE], const struct chunk_header *header);
MUST_USE bool chunk_header_load(const uint8_t from[CHUNK_HEADER_SIZE], struct chunk_header *out);

/* In a chunk of paths, steps are packed into tokens. A token's first byte holds up to seven
 * outcomes, the earliest in bit 0, under a 1 bit that marks where they end. If they are fewer,
 * either it is the segment's last byte, or a 16-bit index into the chunk's addresses follows.
 * Tokens thus start afresh at each target, and a path that recurs gives bytes that recur. */
enum {
    TOKEN_MAX_OUTCOMES = 7,
    TOKEN_EMPTY = 1,
    TOKEN_FULL = 1 << TOKEN_MAX_OUTCOMES,
    TOKEN_TARGET_SIZE = 1 + sizeof(uint16_t),
    PATHS_MAX_ADDRESSES = 1 << 16,   /* the first is always 0, and is not stored */
    PATHS_MAX_TOKEN_BYTES = 1 << 16, /* in one segment */
};
