/* Recovery from made-up slots and, as a rescuer reads them, from made-up tables. */
#include "fenced.h"

#include "translate/recover.h"

enum {
    MOST_POINTS = 40,
    /* In each section, the count and a binary search of as many points as that can say. */
    MOST_READS = MAX_ARENAS * MAX_SEGMENTS * SECTIONS * (1 + 32),
};

/* A target that has the points of one section, and no others. */
struct sound_target {
    struct runtime_geometry geometry;
    uint32_t counts[MAX_SEGMENTS][SECTIONS];
    struct point points[MOST_POINTS];
    addr_t points_at;
};

static bool read_from(const void *memory, size_t memory_size, uint64_t offset, void *out,
                      size_t size)
{
    if (offset > memory_size || size > memory_size - offset)
        return false;
    memcpy(out, (const uint8_t *)memory + offset, size);
    return true;
}

static bool read_sound_target(void *context, addr_t address, void *out, size_t size)
{
    const struct sound_target *target = context;
    addr_t counts_at = target->geometry.code + offsetof(struct runtime_config, point_counts);
    assert_true(
        read_from(target->counts, sizeof target->counts, address - counts_at, out, size) ||
        read_from(target->points, sizeof target->points, address - target->points_at, out, size));
    return true;
}

static struct point sound_point(uint64_t *random, uint32_t offset)
{
    return (struct point){
        .pc = random_word(random),
        .offset = offset,
        .parked = (regset_t)random_word(random),
        .pc_place = one_in(random, 2) ? PLACE_FIXED : PLACE_LINEAR,
        .cursor = (uint8_t)random_below(random, arch->register_count),
    };
}

static void assert_finds(struct sound_target *target, addr_t address, const struct point *point,
                         uint32_t distance)
{
    struct recovery_tables tables = {&target->geometry, {read_sound_target, target}};
    struct point found;
    assert_int_equal(recovery_find(&tables, address, &found), point != NULL);
    if (!point)
        return;
    struct point expected = *point;
    expected.pc += point->pc_place == PLACE_LINEAR ? distance : 0;
    assert_memory_equal(&found, &expected, sizeof found);
}

static void play_with_sound_tables(uint64_t *random)
{
    struct sound_target target = {.geometry = {.code = MIB(1024), .arena_count = MAX_ARENAS}};
    geometry_divide(SMALLEST_CACHE + random_word(random) % USUAL_CACHE, &target.geometry);
    for (size_t i = 0; i < MAX_ARENAS; i++)
        target.geometry.arenas[i] = MIB(2048) + i * MIB(1024);
    size_t arena = random_below(random, MAX_ARENAS);
    size_t segment = random_below(random, target.geometry.segment_count + MAX_ARENAS);
    enum section_kind kind = (enum section_kind)random_below(random, SECTIONS);
    struct section_geometry section = geometry_section(&target.geometry, segment, kind);
    addr_t base = target.geometry.arenas[arena];
    target.points_at = base + section.points;

    uint32_t count = (uint32_t)random_below(random, MOST_POINTS);
    for (uint32_t i = 0, offset = section.code_start; i < MOST_POINTS; i++) {
        offset += 1 + (uint32_t)random_below(random, 8);
        target.points[i] = sound_point(random, offset);
    }
    target.counts[segment][kind] = count;

    const struct point *holding = NULL;
    const struct point *next = target.points;
    for (uint32_t at = section.code_start; at <= target.points[count].offset; at++) {
        if (next < target.points + count && next->offset == at)
            holding = next++;
        assert_finds(&target, base + at, holding, holding ? at - holding->offset : 0);
    }
    assert_finds(&target, base + section.code_end, NULL, 0);
}

/* A target whose memory says something new at every read. */
struct lying_target {
    uint64_t *random;
    unsigned reads;
};

static bool read_lying_target(void *context, addr_t address, void *out, size_t size)
{
    (void)address;
    struct lying_target *target = context;
    assert_in_range(++target->reads, 1, MOST_READS);
    scribble(target->random, out, size);
    return !one_in(target->random, 100);
}

/* The slot may give only what the point says is there. */
static void check_recovery(const struct point *point, uint64_t *random)
{
    AUTO(mem_drop) struct slot *slot = aligned_alloc(_Alignof(struct slot), sizeof *slot);
    struct regs regs;
    scribble(random, slot, sizeof *slot);
    scribble(random, &regs, sizeof regs);
    struct recovery native = recover(point, slot, &regs);

    assert_int_equal(native.regs.slot, slot->is_probed && regs.slot != slot->self ? regs.slot : 0);
    assert_memory_equal(native.regs.raw, regs.raw, sizeof regs.raw);
    if (point->flags & (POINT_SYSCALL_MADE | POINT_ADDS_RESULT))
        return;
    for (unsigned reg = 0; reg < arch->register_count; reg++) {
        uint64_t value = point->parked & reg_bit(reg) ? slot->regs[reg] : regs.gpr[reg];
        if (point->is_stashed && reg == arch->stashed)
            value = regs.gpr[arch->spare];
        if (reg == arch->link && point->return_place != PLACE_NONE)
            value = native.return_address;
        uint64_t adjustment = reg == arch->sp ? (uint64_t)point->sp_adjust : 0;
        assert_int_equal(native.regs.gpr[reg], value + adjustment);
    }
    if (point->flags & POINT_FLAGS_PARKED)
        regs.flags = arch->unpack_flags(regs.flags, slot->flags);
    if (point->has_packed_flags)
        regs.flags = arch->unpack_flags(regs.flags, slot->packed_flags);
    assert_int_equal(native.regs.flags, regs.flags);
    assert_true(point->return_place != PLACE_NONE || !native.return_at);
}

static void play_with_made_up_tables(uint64_t *random)
{
    struct runtime_geometry geometry;
    scribble(random, &geometry, sizeof geometry);
    geometry.arena_count %= MAX_ARENAS + 1; /* a rescuer refuses more */
    struct lying_target target = {.random = random};
    struct recovery_tables tables = {&geometry, {read_lying_target, &target}};

    for (int i = 0; i < 100; i++) {
        addr_t arena = geometry.arenas[random_below(random, MAX_ARENAS)];
        addr_t base = one_in(random, 8) ? geometry.code + CODE_RUNTIME_OFFSET : arena;
        addr_t address = base + random_word(random) % (geometry_arena_size(&geometry) / 4 + 1);
        struct point point;
        target.reads = 0;
        if (!recovery_find(&tables, address, &point))
            continue;
        assert_true(point.cursor == CURSOR_IN_SLOT || point.cursor < arch->register_count);
        check_recovery(&point, random);
    }
}

static void play_in_and_out(uint64_t *random)
{
    struct slot slot;
    struct regs native;
    scribble(random, &slot, sizeof slot);
    scribble(random, &native, sizeof native);
    addr_t cursor = random_word(random);
    struct regs inside = regs_for_cache(&native, &slot, MIB(1), cursor, MIB(2));

    struct point lookup = {.parked = arch->standard_layout.parked,
                           .pc_place = PLACE_SCRATCH,
                           .cursor = arch->standard_layout.cursor};
    struct recovery outside = recover(&lookup, &slot, &inside);
    assert_memory_equal(outside.regs.gpr, native.gpr, sizeof native.gpr);
    assert_int_equal(outside.regs.pc, native.pc);
    assert_int_equal(outside.regs.flags, native.flags);
    assert_int_equal(outside.cursor, cursor);
    assert_int_equal(outside.countdown, slot.countdown);
}

TEST(sound_tables_give_the_point_that_holds)
{
    play_rounds(2000, play_with_sound_tables);
}

TEST(made_up_tables_give_a_usable_point_or_none)
{
    play_rounds(2000, play_with_made_up_tables);
}

TEST(registers_come_back_whatever_the_slot_held)
{
    play_rounds(2000, play_in_and_out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FUZZ_TEST(sound_tables_give_the_point_that_holds),
        FUZZ_TEST(made_up_tables_give_a_usable_point_or_none),
        FUZZ_TEST(registers_come_back_whatever_the_slot_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
