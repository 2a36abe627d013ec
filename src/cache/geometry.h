/* Where the cache's parts lie, in their files and in the target.
 *
 * The code file holds the configuration, the runtime, the lookup tables and the sheets, then the
 * segments. The target maps all segments once for each arena, near the modules that it serves, and
 * the first mapping starts with the rest. A segment is filled for one arena at a time. It has code,
 * and the recovery points for that code, so that anyone can rescue a thread from what is in the
 * target. */
#pragma once

#include "arch/gate.h"
#include "runtime/tools_abi.h"
#include "target/maps.h"

enum {
    HUGE_PAGE_SIZE = 2 << 20,
    CODE_RUNTIME_OFFSET = 0x10000,
    CODE_TABLES_OFFSET = HUGE_PAGE_SIZE,
    CODE_SHEETS_OFFSET = CODE_TABLES_OFFSET + VERSIONS * ARRIVALS * TABLE_SIZE,
    CODE_ARENAS_OFFSET = CODE_SHEETS_OFFSET + 4 * HUGE_PAGE_SIZE,
};

_Static_assert(sizeof(struct sheets) <= CODE_ARENAS_OFFSET - CODE_SHEETS_OFFSET, "they must fit");

/* What all segments may take together. */
#define SMALLEST_CACHE MIB(1)
#define USUAL_CACHE MIB(256)

/* Offsets in an arena. */
struct section_geometry {
    uint32_t code_start;
    uint32_t code_end;
    uint32_t points;
    uint32_t point_limit;
};

/* Each arena's routines have a small segment, which is numbered after the others and lies before
 * them, within reach of all code. */
struct section_geometry geometry_section(const struct runtime_geometry *geometry, size_t segment,
                                         enum section_kind kind);

uint64_t geometry_arena_size(const struct runtime_geometry *geometry);

/* One mapping of the target's. The code file's come first: the arenas, and the tools' if there are
 * any. Then comes the data file's, the memory that tools share, and their shadows, which have
 * no file. */
struct piece {
    struct range range;
    uint64_t file_offset;
    bool is_data;
};

static inline size_t geometry_code_pieces(const struct runtime_geometry *geometry)
{
    return geometry->arena_count + (geometry->tools_size ? 1 : 0);
}

static inline size_t geometry_piece_count(const struct runtime_geometry *geometry)
{
    return geometry_code_pieces(geometry) + (geometry->shared_size ? 2 : 1) +
           (geometry->shadows_size ? 1 : 0);
}

struct piece geometry_piece(const struct runtime_geometry *geometry, size_t index);

static inline uint64_t geometry_slot_offset(const struct runtime_geometry *geometry, size_t slot)
{
    return BOARD_SIZE + geometry->process_data_size + MIRRORS_SIZE + slot * geometry->slot_size;
}

/* The address space of all pieces. */
uint64_t geometry_size(const struct runtime_geometry *geometry);

/* What a cache may take in the target. */
struct budget {
    uint64_t address_space;
    uint64_t memory;
};

struct geometry_wish {
    size_t threads;
    uint64_t cache_size; /* 0 for the usual one */
    enum tool tool;
    uint64_t images_size; /* of tools */
    uint64_t shared_size; /* 0 without tools */
    uint64_t process_data_size;
    uint64_t shadow_place_size; /* for one unit, in all shadows together */
    bool may_patch;
};

/* Chooses sizes and addresses. The places are some way from where the kernel will put the target's
 * next mappings and from where its heap and stack will grow. */
MUST_USE struct error *geometry_plan(const struct maps *maps, struct geometry_wish wish,
                                     struct budget budget, struct runtime_geometry *out);

/* The part of that which gives segments a size. */
void geometry_divide(uint64_t cache_size, struct runtime_geometry *geometry);
