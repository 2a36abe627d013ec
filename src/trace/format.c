#include "trace/format.h"

#include <xxhash.h>

enum header_offset {
    AT_TYPE = 0,
    AT_STORED_SIZE = 4,
    AT_SIZE = 8,
    AT_CHECKSUM = 12,
    AT_HEADER_CHECKSUM = 20,
};

uint64_t chunk_checksum(struct bytes stored)
{
    return XXH3_64bits(stored.data, stored.size);
}

static uint32_t header_checksum(const uint8_t *header)
{
    return (uint32_t)chunk_checksum((struct bytes){header, AT_HEADER_CHECKSUM});
}

void chunk_header_store(uint8_t to[CHUNK_HEADER_SIZE], const struct chunk_header *header)
{
    wire_store32(to + AT_TYPE, header->type);
    wire_store32(to + AT_STORED_SIZE, header->stored_size);
    wire_store32(to + AT_SIZE, header->size);
    wire_store64(to + AT_CHECKSUM, header->checksum);
    wire_store32(to + AT_HEADER_CHECKSUM, header_checksum(to));
}

bool chunk_header_load(const uint8_t from[CHUNK_HEADER_SIZE], struct chunk_header *out)
{
    *out = (struct chunk_header){
        .type = wire_load32(from + AT_TYPE),
        .stored_size = wire_load32(from + AT_STORED_SIZE),
        .size = wire_load32(from + AT_SIZE),
        .checksum = wire_load64(from + AT_CHECKSUM),
    };
    return wire_load32(from + AT_HEADER_CHECKSUM) == header_checksum(from) &&
           out->stored_size <= CHUNK_MAX_SIZE && out->size <= CHUNK_MAX_SIZE;
}
