/* The controller's use of a slot does not depend on what the target has left in it. */
#include "fenced.h"

#define MIRROR_OFFSETS ((struct range){(addr_t)SLOT_MIRRORS, 0})
#define ALL_OFFSETS ((struct range){(addr_t)SLOT_MIRRORS, SLOT_END})
#define NO_OFFSETS ((struct range){0})

static void check_prepare(const struct slots *all, struct slot_handle *slot)
{
    const struct slot *shared = slot->shared;
    fence_in(all, slot, NO_OFFSETS);
    slot_prepare(all->cache, slot, 101);
    assert_int_equal(shared->self, all->cache->geometry.data + BOARD_SIZE + MIRRORS_SIZE +
                                       (uint64_t)slot->index * SLOT_SIZE);
    assert_int_equal(shared->config, all->cache->geometry.code);
    assert_int_equal(shared->stack_top, shared->self + SLOT_STACK_TOP);
    assert_int_equal(shared->index, slot->index);
    assert_int_equal(shared->tid, 101);
    assert_false(shared->in_syscall || shared->recall || shared->request || shared->wants_room);
    assert_false(shared->head || shared->tail || slot->tail);
}

static void check_advance_tail(const struct slots *all, struct slot_handle *slot)
{
    uint32_t next = slot->tail + 1;
    fence_in(all, slot, NO_OFFSETS);
    slot_advance_tail(slot);
    assert_int_equal(slot->tail, next);
    assert_int_equal(slot->shared->tail, next);
}

static void check_requests(const struct slots *all, const struct slot_handle *slot,
                           uint64_t *random)
{
    struct slot *shared = slot->shared;
    struct syscall call;
    fence_in(all, slot, NO_OFFSETS);
    slot_answer(slot, 0x1234);
    assert_true(shared->answer == 0x1234 && shared->request == REQUEST_NONE);

    shared->in_syscall *= one_in(random, 2);
    assert_int_equal(slot_recall(slot, &call), shared->in_syscall != 0);
    assert_true(shared->recall);
    if (shared->in_syscall)
        assert_int_equal(call.args[1], shared->regs[arch->syscall_args[1]]);
}

/* Whatever the slot gives as its version, the call is forgotten in the mirror of just one. */
static void check_forget_call(const struct slots *all, const struct slot_handle *slot, addr_t sp)
{
    uint8_t *natives[VERSIONS];
    uint8_t *twins[VERSIONS];
    fence_in(all, slot, MIRROR_OFFSETS);
    for (enum version i = 0; i < VERSIONS; i++) {
        struct mirror_place place = arch->mirror_place(i, sp, 0);
        wire_store64(natives[i] = (uint8_t *)slot->shared + place.native, UINT64_MAX);
        wire_store64(twins[i] = (uint8_t *)slot->shared + place.twin, UINT64_MAX);
    }
    slot_forget_call(slot, sp - sizeof sp);
    size_t forgotten = 0;
    for (size_t i = 0; i < VERSIONS; i++)
        forgotten += !wire_load64(natives[i]) && !wire_load64(twins[i]);
    assert_int_equal(forgotten, arch->link == NO_REGISTER);
}

static void check_clearing(const struct slots *all, const struct slot_handle *slot,
                           uint64_t *random)
{
    fence_in(all, slot, ALL_OFFSETS);
    uint8_t *stack = slot_bytes(slot, SLOT_STACK_TOP - 1);
    uint8_t *mirror = slot_bytes(slot, ~(random_word(random) % MIRRORS_SIZE));
    uint8_t *step = slot_bytes(slot, slot_chunk_offset(slot, (uint32_t)random_word(random)));
    *stack = *mirror = *step = 1;
    slot_clear_mirrors(slot);
    assert_true(*stack && !*mirror && *step);
    *mirror = 1;
    slot_clear_ring(slot);
    assert_true(*stack && *mirror && !*step);
}

static void play_with_one_slot(uint64_t *random)
{
    AUTO(fenced_slots_drop) struct slots *all = fenced_slots_new();
    struct slot_handle slot = {0};
    assert_true(slot_take(all, &slot));
    for (uint64_t left = random_below(random, FENCED_SLOTS); left; left--)
        assert_true(slot_take(all, &slot));
    fence_in(all, &slot, NO_OFFSETS);
    scribble(random, slot.shared, sizeof *slot.shared);

    check_forget_call(all, &slot, random_word(random));
    check_clearing(all, &slot, random);
    check_requests(all, &slot, random);
    check_advance_tail(all, &slot);
    check_prepare(all, &slot);
}

static void play_with_all_slots(uint64_t *random)
{
    AUTO(fenced_slots_drop) struct slots *all = fenced_slots_new();
    struct slot_handle slots[FENCED_SLOTS + 1] = {0};
    size_t taken = 0;
    for (int turn = 0; turn < 32; turn++) {
        struct slot_handle *slot = &slots[random_below(random, COUNT_OF(slots))];
        if (slot->shared) {
            fence_in(all, slot, ALL_OFFSETS);
            slot_release(all, slot);
            taken--;
            continue;
        }
        assert_int_equal(slot_take(all, slot), taken < FENCED_SLOTS);
        if (!slot->shared)
            continue;
        taken++;
        assert_in_range(slot->index, 0, FENCED_SLOTS - 1);
        for (const struct slot_handle *other = slots; other < slots + COUNT_OF(slots); other++)
            assert_true(other == slot || other->shared != slot->shared);
        fence_in(all, slot, NO_OFFSETS);
        assert_true(is_zero(slot_bytes(slot, 0), sizeof *slot->shared));
        scribble(random, slot->shared, sizeof *slot->shared);
    }
}

TEST(a_made_up_slot_misleads_nothing)
{
    play_rounds(2000, play_with_one_slot);
}

TEST(a_slot_has_one_owner_and_comes_back_empty)
{
    play_rounds(300, play_with_all_slots);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FUZZ_TEST(a_made_up_slot_misleads_nothing),
        FUZZ_TEST(a_slot_has_one_owner_and_comes_back_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
