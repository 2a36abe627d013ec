/* perch/shadow.h: which place each unit of a process's address space has in the shadows. */
#include "tool/internal.h"

#define UNIT_SIZE (UINT64_C(1) << SHADOW_UNIT_BITS)
#define ROOM_FOR_STACK MIB(1024)

/* A load waits for an earlier store to the same place in any page, so a byte's shadow avoids it. */
#define SKEW 0x840

/* The first and the last place stay empty, as operations may reach a little beyond a unit. */
enum {
    COMMON_PLACE = 1, /* of the units in which nothing is mapped */
    FIRST_PLACE = 2,
};

static bool is_power_of_two(size_t size)
{
    return size <= 64 && __builtin_popcountll(size) == 1;
}

perch_shadow_id perch_shadow_new(size_t bytes, size_t granule)
{
    toolbox.needs_cache = true;
    if (!tool_is_starting(__func__) ||
        !tool_require(
            is_power_of_two(bytes) && is_power_of_two(granule) && bytes <= 8 * granule &&
                granule <= 8 * bytes,
            "a shadow has from one bit to eight bytes for a byte, in powers of two up to 64") ||
        !tool_require(toolbox.shadow_count < MAX_SHADOWS, "a run has at most %d shadows",
                      MAX_SHADOWS))
        return 0;
    size_t number = toolbox.shadow_count++;
    return toolbox.shadows[number] = shadow_id(number, (uint64_t)__builtin_ctzll(granule),
                                               (uint64_t)__builtin_ctzll(bytes));
}

static bool is_known(perch_shadow_id shadow)
{
    return tool_require(shadow && toolbox.shadows[shadow_number(shadow)] == shadow,
                        "there is no such shadow");
}

uint64_t shadows_place_size(void)
{
    uint64_t size = 0;
    for (size_t i = 0; i < toolbox.shadow_count; i++)
        size += shadow_offset(toolbox.shadows[i], UNIT_SIZE);
    return size;
}

/* The top byte may be a tag, which the CPU ignores. */
static const struct perch_value *offset_of(perch_shadow_id shadow,
                                           const struct perch_value *address)
{
    unsigned granule = shadow_granule_bits(shadow);
    unsigned bytes = shadow_byte_bits(shadow);
    if (!granule && !bytes)
        return address;
    return value_with(
        value_with(value_with(address, PERCH_SHIFT_LEFT, 8), PERCH_SHIFT_RIGHT, 8 + granule),
        PERCH_SHIFT_LEFT, bytes);
}

const struct perch_value *perch_shadow_address(perch_shadow_id shadow,
                                               const struct perch_value *address)
{
    if (!is_known(shadow) || !tool_require(address, "perch_shadow_address needs an address"))
        return perch_constant(0);
    struct perch_value *lean = values_alloc(sizeof *lean); /* it comes twice, and counts once */
    *lean = *address;
    lean->parts = 1;
    const struct perch_value *unit = value_with(value_with(lean, PERCH_SHIFT_LEFT, 16),
                                                PERCH_SHIFT_RIGHT, 16 + SHADOW_UNIT_BITS);
    const struct perch_value *entry = perch_compute(
        value_with(unit, PERCH_SHIFT_LEFT, 3), PERCH_ADD, value_leaf(VALUE_SHADOW_TABLE, shadow));
    const struct perch_value *sum =
        perch_compute(perch_load(entry, sizeof(uint64_t)), PERCH_ADD, offset_of(shadow, lean));
    struct perch_value *value = values_alloc(sizeof *value);
    *value = *sum;
    value->kind = VALUE_IN_SHADOW;
    value->has_shadow = true;
    value->parts = address->parts;
    value->number = shadow;
    value->left = address;
    value->right = sum;
    return value;
}

static uint64_t *table_of(const struct perch_process *process, size_t number)
{
    const struct runtime_geometry *geometry = process->geometry;
    return (uint64_t *)(process->piece + (shadow_tables_of(geometry) - geometry->tools)) +
           number * SHADOW_UNITS;
}

static void point_at(const struct perch_process *process, addr_t unit_start, uint64_t place)
{
    addr_t pool = process->geometry->shadows;
    for (size_t i = 0; i < toolbox.shadow_count; i++) {
        uint64_t shadow = toolbox.shadows[i];
        uint64_t size = shadow_offset(shadow, UNIT_SIZE);
        uint64_t offset = size == UNIT_SIZE && !shadow_granule_bits(shadow)
                              ? unit_start - SKEW
                              : shadow_offset(shadow, unit_start << 8 >> 8);
        table_of(process, i)[shadow_unit(unit_start)] = pool + place * size - offset;
        pool += process->geometry->shadow_places * size;
    }
}

static bool is_free(const struct perch_process *process, uint64_t place)
{
    return place >= FIRST_PLACE && place < process->geometry->shadow_places - 1 &&
           !map_get(&process->units_by_place, place);
}

/* Neighbours stay together if they can. Returns 0 if none is left. */
static uint64_t choose_place(const struct perch_process *process, uint64_t unit)
{
    uint64_t places = process->geometry->shadow_places;
    const uint64_t wishes[] = {map_get(&process->places_by_unit, unit - 1) + 1,
                               map_get(&process->places_by_unit, unit + 1) - 1};
    for (size_t i = 0; i < COUNT_OF(wishes); i++)
        if (is_free(process, wishes[i]))
            return wishes[i];
    for (uint64_t step = 0; step < places; step++) {
        uint64_t place = (unit + places / 2 + step) % places;
        if (is_free(process, place))
            return place;
    }
    return 0;
}

static bool shares_entry(const struct perch_process *process, uint64_t unit)
{
    map_each (entry, &process->places_by_unit)
        if (entry->key % SHADOW_UNITS == unit % SHADOW_UNITS)
            return true;
    return false;
}

static bool provide(struct perch_process *process, uint64_t unit)
{
    if (map_get(&process->places_by_unit, unit))
        return true;
    uint64_t place = choose_place(process, unit);
    if (!place || shares_entry(process, unit))
        return false;
    map_set(&process->places_by_unit, unit, place);
    map_set(&process->units_by_place, place, unit + 1);
    point_at(process, unit << SHADOW_UNIT_BITS, place);
    if (unit < SHADOW_UNITS)
        process->config->has_shadow[unit / 8] |= (uint8_t)(1U << unit % 8);
    return true;
}

bool mapping_is_programs(const struct perch_process *process, const struct mapping *mapping)
{
    const struct runtime_geometry *geometry = process->geometry;
    return (mapping->readable || mapping->writable) && (int64_t)mapping->range.start >= 0 &&
           !mapping_is_ours(mapping) &&
           mapping->range.start - geometry->shadows >= geometry->shadows_size;
}

uint64_t tool_process_provide_shadows(struct perch_process *process, addr_t of_interest)
{
    AUTO(maps_free) struct maps maps = {0};
    if (!toolbox.shadow_count || !process->piece ||
        !succeeded(maps_read_each(process->live, &maps)))
        return 0;
    bool has_room = true;
    vec_each (mapping, &maps.list) {
        uint64_t below = strcmp(mapping->name, "[stack]") ? SHADOW_MARGIN : ROOM_FOR_STACK;
        uint64_t unit =
            (mapping->range.start - MIN(mapping->range.start, below)) >> SHADOW_UNIT_BITS;
        for (; has_room && mapping_is_programs(process, mapping) &&
               unit <= (mapping->range.end + SHADOW_MARGIN) >> SHADOW_UNIT_BITS;
             unit++)
            has_room = provide(process, unit);
    }
    if (!has_room)
        toolbox_fail(advise(
            fail("pid %d has memory in more stretches of 4 GiB than its shadows have room for",
                 process->pid),
            "there is room for %lu; a limit on its address space makes that less",
            process->geometry->shadow_places - FIRST_PLACE - 1));
    const struct mapping *mapping = maps_find(&maps, of_interest);
    return mapping ? mapping->range.end - of_interest : 0;
}

/* Where the program can have no memory, an address is likeliest to be the kernel's. */
void shadows_furnish(struct perch_process *process)
{
    memcpy(process->config->shadows, toolbox.shadows, sizeof toolbox.shadows);
    for (uint64_t unit = 0; unit < SHADOW_UNITS && toolbox.shadow_count; unit++) {
        addr_t start = unit << SHADOW_UNIT_BITS;
        point_at(process, start < arch->highest_address ? start : start | -arch->highest_address,
                 COMMON_PLACE);
    }
    tool_process_provide_shadows(process, 0);
}

addr_t shadow_of(const struct perch_process *process, uint64_t shadow, addr_t address)
{
    bool has_place = process->piece && is_known(shadow) &&
                     map_get(&process->places_by_unit, address >> SHADOW_UNIT_BITS);
    return has_place ? table_of(process, shadow_number(shadow))[shadow_unit(address)] +
                           shadow_offset(shadow, address)
                     : 0;
}

static bool transfer(const struct perch_process *process, uint64_t shadow, struct range range,
                     uint8_t *out, const uint8_t *in)
{
    toolbox_beat();
    for (addr_t at = range.start, piece; at < range.end; at += piece) {
        piece = shadow_piece(at, range.end - at);
        addr_t place = shadow_of(process, shadow, at);
        size_t done = shadow_offset(shadow, at - range.start);
        size_t size = shadow_offset(shadow, piece);
        if (!place || !(out ? process_read(process->live, place, out + done, size)
                            : process_write(process->live, place, in + done, size)))
            return false;
    }
    return true;
}

bool perch_shadow_read(const struct perch_process *process, perch_shadow_id shadow,
                       perch_addr address, size_t size, void *out)
{
    return transfer(process, shadow, (struct range){address, address + size}, out, NULL);
}

bool perch_shadow_write(const struct perch_process *process, perch_shadow_id shadow,
                        perch_addr address, size_t size, const void *bytes)
{
    return transfer(process, shadow, (struct range){address, address + size}, NULL, bytes);
}
