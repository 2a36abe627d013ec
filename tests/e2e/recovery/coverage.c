#include "coverage.h"

#include "base/map.h"
#include "cpu.h"

#include <stdio.h>

enum goal_kind {
    GOAL_ROUTINE_POINT,
    GOAL_ROUTINE_SHAPE,
    GOAL_REGION_SHAPE,
};

struct goal {
    char *name;
    enum goal_kind kind;
    bool is_met;
    addr_t example; /* a native address */
};

static const char *const event_names[EVENTS] = {
    [EVENT_OTHER_CURSOR] = "a layout with another cursor",
    [EVENT_NATIVE_SCRATCH] = "a layout that leaves the scratch register to the program",
    [EVENT_FAR_OPERAND] = "an operand out of reach",
    [EVENT_DEAD_FLAGS] = "a check with dead flags",
    [EVENT_ARENA_CROSSING] = "a jump between regions in different arenas",
    [EVENT_CHAIN] = "a later landing in a chain",
    [EVENT_SHARED_COUNTER] = "two pairs that share a counter",
    [EVENT_SECOND_WAY] = "a pair in the second way",
    [EVENT_LATE_COUNT] = "a count that waits for dead flags",
    [EVENT_OTHER_BASE] = "a layout with another base",
    [EVENT_SEQUENCE] = "an exclusive sequence with a branch in it",
};

static VEC(struct goal) goals;
static bool events[EVENTS];
static bool operations[IR_NATIVE + 1];
static size_t standings;

/* Of the current run. */
static struct map stood_on;
static struct map displaced;

/* The address of the arena in whose regions the address lies, or 0. */
static addr_t region_arena(const struct cache *cache, addr_t address)
{
    for (size_t i = 0; i < cache->geometry.segment_count; i++) {
        for (enum section_kind kind = 0; kind < SECTIONS; kind++) {
            const struct section *section = &cache->segments[i].sections[kind];
            struct range filled = {geometry_section(&cache->geometry, i, kind).code_start,
                                   section->offset};
            if (range_has(filled, address - section->address))
                return section->address;
        }
    }
    return 0;
}

void coverage_note_standing(const struct cache *cache, addr_t address)
{
    standings++;
    map_set(&stood_on, address, true);
    events[EVENT_CHAIN] |= map_get(&displaced, address) && region_arena(cache, address);
}

void coverage_note_step(const struct cache *cache, addr_t from, addr_t to)
{
    addr_t source = region_arena(cache, from);
    addr_t destination = region_arena(cache, to);
    events[EVENT_ARENA_CROSSING] |= source && destination && source != destination;
}

void coverage_note_operations(const ir_list *list)
{
    vec_each (op, list) {
        if (op->kind < COUNT_OF(operations))
            operations[op->kind] = true;
        events[EVENT_SEQUENCE] |= op->kind == IR_BRANCH && op->insn->is_in_sequence;
    }
}

void coverage_note_displaced(addr_t head)
{
    map_set(&displaced, head, true);
}

void coverage_note_tally(const struct tally *tally)
{
    events[EVENT_SHARED_COUNTER] |= tally->pairs.count > tally->owners.count;
    map_each (owner, &tally->owners)
        events[EVENT_SECOND_WAY] |= owner->key >= PAIRS / PAIR_WAYS;
}

static bool has_other_cursor(const struct point *point)
{
    return point->cursor != CURSOR_IN_SLOT && point->cursor != arch->standard_layout.cursor;
}

static const char *cursor_place(const struct point *point)
{
    if (point->cursor == CURSOR_IN_SLOT)
        return "slot";
    return has_other_cursor(point) ? "other" : "standard";
}

const char *coverage_describe(const struct point *point)
{
    static const char *const places[] = {"none", "fixed", "linear", "scratch", "slot", "link"};
    static char text[128];
    regset_t standard = arch->standard_layout.parked;
    snprintf(text, sizeof text,
             "pc %s, return %s, sp %+d, cursor %s%+d, parked %#x+%d%s, flags %#x",
             places[point->pc_place], places[point->return_place], point->sp_adjust,
             cursor_place(point), point->cursor_adjust, point->parked & standard,
             __builtin_popcount(point->parked & ~standard), point->is_stashed ? ", stashed" : "",
             point->flags);
    return text;
}

static void add_goal(struct goal goal)
{
    vec_each (known, &goals) {
        if (!strcmp(known->name, goal.name)) {
            known->is_met |= goal.is_met;
            free(goal.name);
            return;
        }
    }
    vec_push(&goals, goal);
}

static void note_events(const struct point *point)
{
    regset_t ordinary = point->parked & ~arch->standard_layout.parked;
    events[EVENT_OTHER_BASE] |= (reg_bit(arch->standard_layout.base) & ~point->parked) != 0;
    events[EVENT_OTHER_CURSOR] |= has_other_cursor(point);
    events[EVENT_DEAD_FLAGS] |= (point->flags & POINT_FLAGS_DEAD) != 0;
    events[EVENT_NATIVE_SCRATCH] |=
        point->flags & POINT_OWES_NOT_TAKEN && !(point->parked & reg_bit(arch->scratch));
    events[EVENT_LATE_COUNT] |=
        point->flags & POINT_OWES_NOT_TAKEN && point->pc_place == PLACE_LINEAR;
    events[EVENT_FAR_OPERAND] |=
        point->pc_place == PLACE_LINEAR && ordinary & ~arch->cursor_choices;
}

static bool was_stood_on(struct range code)
{
    for (addr_t address = code.start; address < code.end; address++)
        if (map_get(&stood_on, address))
            return true;
    return false;
}

static void count_point(const struct cache *cache, size_t segment, enum section_kind kind,
                        uint32_t index)
{
    const struct section *section = &cache->segments[segment].sections[kind];
    const struct point *point = &section->points[index];
    uint32_t end = index + 1 < section->point_count ? point[1].offset : section->offset;
    struct range code = {section->address + point->offset, section->address + end};
    if (cpu_is_padding((struct bytes){section->memory + point->offset, range_size(code)}))
        return;

    const char *place = kind == SECTION_HOT ? "hot" : "cold";
    struct point outline = *point;
    if (!cpu_shapes_have_registers && segment < cache->geometry.segment_count)
        outline.parked = 0;
    const char *shape = coverage_describe(&outline);
    bool is_met = was_stood_on(code);
    if (segment < cache->geometry.segment_count) {
        add_goal((struct goal){text_format("%s: %s", place, shape), GOAL_REGION_SHAPE, is_met,
                               point->pc});
        if (is_met)
            note_events(point);
        return;
    }
    add_goal(
        (struct goal){text_format("%s routine: %s", place, shape), GOAL_ROUTINE_SHAPE, is_met, 0});
    if (cache->environment.bursts && cache->environment.tool == TOOL_TRACE)
        add_goal((struct goal){text_format("%s routine point %u: %s", place, index, shape),
                               GOAL_ROUTINE_POINT, is_met, 0});
}

void coverage_end_run(const struct cache *cache)
{
    for (size_t segment = 0; segment < MAX_SEGMENTS; segment++)
        for (enum section_kind kind = 0; kind < SECTIONS; kind++)
            for (uint32_t i = 0; i < cache->segments[segment].sections[kind].point_count; i++)
                count_point(cache, segment, kind, i);
    map_free(&stood_on);
    map_free(&displaced);
}

static size_t report_goals(enum goal_kind kind, const char *what)
{
    size_t count = 0;
    size_t missed = 0;
    vec_each (goal, &goals) {
        if (goal->kind != kind)
            continue;
        count++;
        missed += !goal->is_met;
        if (!goal->is_met)
            printf("MISSED %s (native PC %#lx)\n", goal->name, goal->example);
    }
    printf("stood on %zu of %zu %s\n", count - missed, count, what);
    return missed;
}

bool coverage_report(void)
{
    size_t missed = report_goals(GOAL_ROUTINE_POINT, "points in routines");
    missed += report_goals(GOAL_ROUTINE_SHAPE, "shapes in routines");
    missed += report_goals(GOAL_REGION_SHAPE, "shapes in regions");
    for (enum event event = 0; event < EVENTS; event++) {
        bool is_missed = !events[event] && !cpu_lacks_event[event];
        missed += is_missed;
        if (is_missed)
            printf("MISSED %s\n", event_names[event]);
    }
    for (size_t kind = 0; kind < COUNT_OF(operations); kind++) {
        missed += !operations[kind];
        if (!operations[kind])
            printf("MISSED operation %zu\n", kind);
    }
    printf("recovered %zu times\n", standings);
    return !missed;
}
