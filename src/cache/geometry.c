#include "cache/geometry.h"

#include <unistd.h>

#define LOWEST_ADDRESS MIB(16)
#define ROOMY_CACHE MIB(64)
#define ROUTINES_SIZE KIB(128)
#define ROOM_FOR_STACK MIB(256)
#define DATA_DISTANCE MIB(128 << 10)

enum {
    USUAL_SLOTS = 4096,
    SPARE_SLOTS = 4
};

typedef VEC(struct range) range_list;

/* In sixteenths, the parts take 3 for hot code, 1 for cold code, and 8 and 4 for their points.
 * Like parts of the segments lie together, so that few huge pages cover the hot code. */
static struct section_geometry divide_among(uint32_t start, uint32_t count, uint32_t size,
                                            uint32_t index, enum section_kind kind)
{
    uint32_t unit = size / 16;
    bool is_hot = kind == SECTION_HOT;
    uint32_t code_size = (is_hot ? 3 : 1) * unit;
    uint32_t points_size = (is_hot ? 8 : 4) * unit;
    uint32_t code = start + (is_hot ? 0 : 3) * unit * count + index * code_size;
    uint32_t points = start + (is_hot ? 4 : 12) * unit * count + index * points_size;
    return (struct section_geometry){code, code + code_size, points,
                                     points_size / (uint32_t)sizeof(struct point)};
}

struct section_geometry geometry_section(const struct runtime_geometry *geometry, size_t segment,
                                         enum section_kind kind)
{
    uint32_t count = geometry->segment_count;
    if (segment < count)
        return divide_among(MAX_ARENAS * ROUTINES_SIZE, count, geometry->segment_size,
                            (uint32_t)segment, kind);
    return divide_among(0, MAX_ARENAS, ROUTINES_SIZE, (uint32_t)segment - count, kind);
}

uint64_t geometry_arena_size(const struct runtime_geometry *geometry)
{
    return (uint64_t)geometry->segment_count * geometry->segment_size + MAX_ARENAS * ROUTINES_SIZE;
}

void geometry_divide(uint64_t cache_size, struct runtime_geometry *geometry)
{
    enum {
        FEW_SEGMENTS = 16
    };
    geometry->segment_count = cache_size >= ROOMY_CACHE ? MAX_SEGMENTS - MAX_ARENAS : FEW_SEGMENTS;
    geometry->segment_size = (uint32_t)align_down(cache_size / geometry->segment_count, KIB(4));
}

struct piece geometry_piece(const struct runtime_geometry *geometry, size_t index)
{
    if (index > geometry_code_pieces(geometry) + 1)
        return (struct piece){
            {geometry->shadows, geometry->shadows + geometry->shadows_size}, 0, true};
    if (index > geometry_code_pieces(geometry))
        return (struct piece){
            {geometry->shared, geometry->shared + geometry->shared_size}, 0, true};
    if (index == geometry_code_pieces(geometry)) {
        addr_t end = geometry->data + geometry_slot_offset(geometry, geometry->slot_count);
        return (struct piece){{geometry->data, end}, 0, true};
    }
    if (index == geometry->arena_count)
        return (struct piece){{geometry->tools, geometry->tools + geometry->tools_size},
                              align_up(CODE_ARENAS_OFFSET + geometry_arena_size(geometry), KIB(64)),
                              false};
    addr_t arena = geometry->arenas[index];
    struct range range = {index ? arena : geometry->code, arena + geometry_arena_size(geometry)};
    return (struct piece){range, index ? CODE_ARENAS_OFFSET : 0, false};
}

static range_list find_gaps(const struct maps *maps)
{
    range_list gaps = {0};
    addr_t start = LOWEST_ADDRESS;
    vec_each (mapping, &maps->list) {
        addr_t end = mapping->range.start;
        if (end >= arch->highest_address)
            break;
        if (!strcmp(mapping->name, "[stack]"))
            end -= MIN(end, ROOM_FOR_STACK);
        if (start < end)
            vec_push(&gaps, (struct range){start, end});
        start = MAX(start, mapping->range.end);
    }
    return gaps;
}

/* Executable mappings, in groups that one arena can serve with room to spare for their data. */
static range_list find_groups(const struct maps *maps)
{
    range_list groups = {0};
    vec_each (mapping, &maps->list) {
        if (!mapping->executable || mapping->shared ||
            mapping->range.start >= arch->highest_address)
            continue;
        if (groups.count && mapping->range.end - vec_last(&groups)->start <= arch->reach / 2)
            vec_last(&groups)->end = mapping->range.end;
        else if (mapping->inode || !strcmp(mapping->name, "[vdso]"))
            vec_push(&groups, mapping->range);
    }
    return groups;
}

/* Takes room from the gaps inside the window: as low as possible, or else as high. */
static addr_t take_room(range_list *gaps, struct range window, uint64_t size, bool high)
{
    struct range *from = NULL;
    addr_t best = 0;
    vec_each (gap, gaps) {
        addr_t start = align_up(MAX(gap->start, window.start), HUGE_PAGE_SIZE);
        addr_t end = align_down(MIN(gap->end, window.end), HUGE_PAGE_SIZE);
        if (start >= end || end - start < size)
            continue;
        addr_t place = high ? align_down(end - size, HUGE_PAGE_SIZE) : start;
        if (!from || (place > best) == high) {
            from = gap;
            best = place;
        }
    }
    if (from) {
        struct range above = {best + size, from->end};
        from->end = best;
        vec_push(gaps, above);
    }
    return best;
}

static addr_t take_room_near(range_list *gaps, struct range group, uint64_t size)
{
    uint64_t reach = arch->reach - arch->reach / 8;
    bool has_room_below = group.end > reach;
    struct range window = {has_room_below ? group.end - reach : 0, group.start + reach};
    return take_room(gaps, window, size, !has_room_below);
}

static addr_t take_room_anywhere(range_list *gaps, uint64_t size)
{
    struct range largest = {0};
    vec_each (gap, gaps)
        if (range_size(*gap) > range_size(largest))
            largest = *gap;
    largest.start += range_size(largest) / 2;
    return take_room(gaps, largest, size, false);
}

static uint64_t total_size(const struct runtime_geometry *geometry, size_t arenas)
{
    return CODE_ARENAS_OFFSET + arenas * geometry_arena_size(geometry) + geometry->tools_size +
           geometry->shared_size + geometry_slot_offset(geometry, geometry->slot_count);
}

uint64_t geometry_size(const struct runtime_geometry *geometry)
{
    return total_size(geometry, geometry->arena_count) + geometry->shadows_size;
}

/* Only what the target touches first is charged to it, and that is the slots. */
static void choose_slots(size_t threads, uint64_t memory, struct runtime_geometry *geometry)
{
    /* Even a compiler touches only half of the counters' pages. */
    const uint64_t counters = geometry->tools_size ? MIB(1) : (geometry->slot_size - SLOT_SIZE) / 2;
    const uint64_t mirrors_and_stack = KIB(320) + counters;
    const uint64_t chunk = align_up(CHUNK_FULL + KIB(8), (uint64_t)getpagesize());
    geometry->is_frugal = memory / (mirrors_and_stack + RING_CHUNKS * chunk) < 2 * threads;
    uint64_t affordable = memory / (mirrors_and_stack + ring_limit(geometry->is_frugal) * chunk);
    geometry->slot_count = (uint32_t)MIN(MIN(MAX(USUAL_SLOTS, 2 * threads), MAX_SLOTS), affordable);
}

static bool choose_sizes(size_t arenas, uint64_t cache_size, uint64_t budget,
                         struct runtime_geometry *geometry)
{
    geometry_divide(cache_size, geometry);
    while (total_size(geometry, arenas) > budget) {
        bool slots_dominate = geometry_slot_offset(geometry, geometry->slot_count) > budget / 2;
        bool can_shrink = cache_size > ROOMY_CACHE;
        if ((slots_dominate || !can_shrink) && geometry->slot_count > SPARE_SLOTS)
            geometry->slot_count /= 2;
        else if (can_shrink)
            geometry_divide(cache_size /= 2, geometry);
        else
            return false;
    }
    return true;
}

static bool choose_places(range_list *gaps, const range_list *groups,
                          struct runtime_geometry *geometry)
{
    vec_each (group, groups) {
        uint64_t prefix = geometry->arena_count ? 0 : CODE_ARENAS_OFFSET;
        addr_t start = take_room_near(gaps, *group, prefix + geometry_arena_size(geometry));
        if (start)
            geometry->arenas[geometry->arena_count++] = start + prefix;
    }
    /* Code with no arena in reach takes slower forms. */
    if (!geometry->arena_count) {
        addr_t start = take_room_anywhere(gaps, CODE_ARENAS_OFFSET + geometry_arena_size(geometry));
        if (!start)
            return false;
        geometry->arenas[geometry->arena_count++] = start + CODE_ARENAS_OFFSET;
    }
    geometry->code = geometry->arenas[0] - CODE_ARENAS_OFFSET;

    /* Sanitizers refuse mappings outside the areas that the kernel would choose. */
    uint64_t slots_size = geometry_slot_offset(geometry, geometry->slot_count);
    uint64_t size = slots_size + geometry->tools_size + geometry->shared_size;
    addr_t libraries = geometry->arenas[geometry->arena_count - 1];
    addr_t lowest = libraries - DATA_DISTANCE - size;
    if (libraries > 2 * DATA_DISTANCE)
        geometry->data = take_room(gaps, (struct range){lowest, libraries}, size, false);
    if (!geometry->data)
        geometry->data = take_room_anywhere(gaps, size);
    if (geometry->tools_size) {
        geometry->tools = geometry->data + slots_size;
        geometry->shared = geometry->tools + geometry->tools_size;
    }
    return geometry->data;
}

/* A thousand places serve 4 TiB of mappings. */
static bool choose_shadows(range_list *gaps, uint64_t place_size, uint64_t budget,
                           struct runtime_geometry *geometry)
{
    enum {
        USUAL_PLACES = 1024,
        FEWEST_PLACES = 16
    };
    for (uint64_t places = USUAL_PLACES; place_size && places >= FEWEST_PLACES; places /= 2) {
        if (geometry_size(geometry) + places * place_size <= budget)
            geometry->shadows = take_room_anywhere(gaps, places * place_size);
        if (!geometry->shadows)
            continue;
        geometry->shadow_places = places;
        geometry->shadows_size = places * place_size;
        return true;
    }
    return !place_size;
}

struct error *geometry_plan(const struct maps *maps, struct geometry_wish wish,
                            struct budget budget, struct runtime_geometry *out)
{
    uint64_t gates_size = wish.may_patch ? MAX_GATE_PAGES * (uint64_t)getpagesize() : 0;
    *out = (struct runtime_geometry){
        .slot_size = wish.tool == TOOL_EDGES || wish.shared_size ? COUNTING_SLOT_SIZE : SLOT_SIZE,
        .tools_size = wish.shared_size ? TOOLS_IMAGES + wish.images_size + gates_size : 0,
        .shared_size = wish.shared_size,
        .process_data_size = wish.process_data_size,
        .may_patch = wish.may_patch,
    };
    choose_slots(wish.threads, budget.memory, out);
    if (out->slot_count < SPARE_SLOTS)
        return advise(fail("the process is too near the memory limit of its cgroup"),
                      "raise that limit, or run perch from outside that cgroup if it is inside");

    range_list gaps = find_gaps(maps);
    range_list groups = find_groups(maps);
    groups.count = MIN(groups.count, arch->most_arenas);
    /* The first quarter has all the code, which a link must be able to cross. */
    uint64_t cache_size =
        MIN(wish.cache_size ? wish.cache_size : USUAL_CACHE, 4 * (arch->branch_reach - MIB(1)));
    bool fits = choose_sizes(MAX(groups.count, 1), cache_size, budget.address_space, out) &&
                choose_places(&gaps, &groups, out) &&
                choose_shadows(&gaps, wish.shadow_place_size, budget.address_space, out);
    vec_free(&gaps);
    vec_free(&groups);
    if (fits)
        return NULL;
    return advise(fail("the process has too little free address space for a code cache%s",
                       wish.shadow_place_size ? " and shadows, which take 256 GiB or more" : ""),
                  "raise its limit, for example with `prlimit --pid PID --as=unlimited`");
}
