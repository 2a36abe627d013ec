#include "trace/binary.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

char *build_id_text(struct bytes build_id)
{
    char *hex = mem_zeroed(2 * build_id.size + 1, 1);
    for (size_t i = 0; i < MIN(build_id.size, MAX_BUILD_ID); i++)
        snprintf(hex + 2 * i, sizeof "ff", "%02x", build_id.data[i]);
    return hex;
}

size_t bytes_from_hex(const char *hex, uint8_t *out, size_t room)
{
    size_t size = 0;
    for (; size < room && isxdigit((uint8_t)hex[0]) && isxdigit((uint8_t)hex[1]); hex += 2)
        out[size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return size;
}

void binary_add_mapping(struct binary *binary, struct range range, uint64_t file_offset)
{
    if (!range_size(binary->mapped) || range.start < binary->mapped.start) {
        binary->mapped.start = range.start;
        binary->file_offset = file_offset;
    }
    binary->mapped.end = MAX(binary->mapped.end, range.end);
}

bool binary_add_block(struct binary *binary, const struct trace_block *block)
{
    uint64_t words[] = {block->start, block->size, block->kind};
    uint64_t hash = XXH3_64bits(words, sizeof words);
    struct range range = {block->start, block->start + block->size};
    if (range.start >= range.end || map_get(&binary->known_blocks, hash))
        return false;
    map_set(&binary->known_blocks, hash, true);
    vec_push(&binary->code, (struct span){.range = range, .number = binary->blocks.count});
    vec_push(&binary->blocks, *block);
    vec_last(&binary->blocks)->bytes =
        memcpy(mem_zeroed(block->size, 1), block->bytes, block->size);
    return true;
}

void binary_index(struct binary *binary)
{
    spans_index(&binary->symbols);
    spans_index(&binary->lines);
    spans_index(&binary->functions);
    spans_index(&binary->code);
    map_free(&binary->known_blocks);
}

void binary_free(struct binary *binary)
{
    spans_free(&binary->symbols);
    spans_free(&binary->lines);
    spans_free(&binary->functions);
    spans_free(&binary->code);
    spans_free(&binary->wanted);
    vec_each (block, &binary->blocks)
        free((void *)block->bytes);
    vec_free(&binary->blocks);
    map_free(&binary->known_blocks);
}

const struct trace_block *location_block(struct location location)
{
    const struct span *span = spans_find(&location.binary->code, location.address);
    return span ? &location.binary->blocks.items[span->number] : NULL;
}

addr_t location_run_end(struct location location)
{
    for (const struct trace_block *block; (block = location_block(location));) {
        location.address = block->start + block->size;
        if (block->kind != BRANCH_NONE)
            break;
    }
    return location.address;
}
