/* Where the cache's parts lie, in their files and in the target.
 *
 * The code file holds the configuration, the runtime and the lookup tables, then the arenas. Its
 * first mapping ends with the first arena; each further arena is a mapping of its own, near the
 * modules that it serves. An arena holds code, then the recovery points for that code, so that
 * anyone can rescue a thread from what is in the target alone. */
#pragma once

#include "arch/arch.h"
#include "target/maps.h"

enum {
    CODE_RUNTIME_OFFSET = 0x10000,
    CODE_TABLES_OFFSET = TABLE_SIZE,
    CODE_ARENAS_OFFSET = CODE_TABLES_OFFSET + VERSIONS * ARRIVALS * TABLE_SIZE,
};

/* Offsets in an arena. */
struct section_geometry {
    uint32_t code_start;
    uint32_t code_end;
    uint32_t points;
    uint32_t point_limit;
};

struct section_geometry geometry_section(const struct runtime_geometry *geometry,
                                         enum section_kind kind);

/* One mapping of the target's. The data file's comes last. */
struct piece {
    struct range range;
    uint64_t file_offset;
    bool is_data;
};

static inline size_t geometry_piece_count(const struct runtime_geometry *geometry)
{
    return geometry->arena_count + 1;
}

struct piece geometry_piece(const struct runtime_geometry *geometry, size_t index);

static inline uint64_t geometry_arena_offset(const struct runtime_geometry *geometry, size_t arena)
{
    return CODE_ARENAS_OFFSET + arena * geometry->arena_size;
}

static inline uint64_t geometry_slot_offset(size_t slot)
{
    return BOARD_SIZE + slot * SLOT_SIZE;
}

/* The address space of all pieces. */
uint64_t geometry_size(const struct runtime_geometry *geometry);

/* What a cache may take in the target. */
struct budget {
    uint64_t address_space;
    uint64_t memory;
};

/* Chooses sizes and addresses. The places are some way from where the kernel will put the target's
 * next mappings and from where its heap and stack will grow. */
MUST_USE struct error *geometry_plan(const struct maps *maps, size_t threads, struct budget budget,
                                     struct runtime_geometry *out);
