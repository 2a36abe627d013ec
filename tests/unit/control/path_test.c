/* Rings as a thread writes them, then damaged, then changing while they are read. Whatever they
 * hold, the controller stays inside the ring, comes to an end, and writes a trace that opens. */
#include "ring.h"

#include <pthread.h>
#include <sched.h>

/* A thread and its controller. */
struct scene {
    uint64_t *random;
    struct slots *all;
    struct slot_handle slot;
    struct ring ring;
    struct scratch file;
    struct progress progress;
    struct recorder recorder;
    struct path path;
    atomic_bool is_racing;
};

static struct scene *scene_new(uint64_t *random)
{
    struct scene *scene = NEW(struct scene);
    scene->random = random;
    scene->all = fenced_slots_new();
    assert_true(slot_take(scene->all, &scene->slot));
    fence_in(scene->all, &scene->slot, RING_OFFSETS);
    scene->ring = (struct ring){.slot = &scene->slot, .random = random};
    scene->file = scratch_new();
    scene->recorder.writer = start_trace(&scene->file);
    scene->recorder.progress = &scene->progress;
    scene->path = (struct path){.recorder = &scene->recorder, .next = {.thread = 1, .window = 1}};
    return scene;
}

static void scene_drop(struct scene **scene)
{
    ring_drop(&(*scene)->ring);
    scratch_drop(&(*scene)->file);
    fenced_slots_drop(&(*scene)->all);
    free(*scene);
}

/* The thread may have been running for so long that its counts are about to wrap. */
static void open_window(struct scene *scene)
{
    struct slot_handle *slot = &scene->slot;
    slot_prepare(scene->all->cache, slot, 101);
    slot->tail = (uint32_t)random_near(scene->random, 0, RING_CHUNKS);
    slot->shared->head = slot->shared->tail = slot->tail;
    path_begin(&scene->path, ring_enter(&scene->ring), TRACE_EDGE_WINDOW);
}

static void run(struct scene *scene)
{
    uint64_t most = one_in(scene->random, 3) ? 2 * RING_CHUNKS : 3;
    ring_run(&scene->ring, 1 + (uint32_t)random_below(scene->random, most));
}

static void close_window(struct scene *scene, struct path_end end)
{
    path_collect_all(&scene->path, &scene->slot, end);
    path_break(&scene->path, TRACE_EDGE_WINDOW);
}

static struct story finish(struct scene *scene)
{
    finish_trace(scene->recorder.writer);
    vec_free(&scene->recorder.stamps.out);
    struct story story = story_read(&scene->file);
    assert_int_equal(story.overflows + story.corruptions, scene->progress.losses);
    return story;
}

static void play_honestly(uint64_t *random)
{
    AUTO(scene_drop) struct scene *scene = scene_new(random);
    do {
        open_window(scene);
        for (run(scene); one_in(random, 2); run(scene))
            path_collect(&scene->path, &scene->slot);
        close_window(scene, ring_halt(&scene->ring));
        assert_true(ring_is_wiped(&scene->ring));
    } while (one_in(random, 2));

    AUTO(story_drop) struct story story = finish(scene);
    assert_same_story(&story, &scene->ring.story);
}

#define ANY_OF(random, vec) ((vec)->items[random_below(random, (vec)->count)])

/* One change that no thread could have made. */
static void corrupt_plainly(struct scene *scene, struct path_end *end)
{
    uint64_t *random = scene->random;
    struct slot_handle *slot = &scene->slot;
    uint64_t last_mark = ANY_OF(random, &scene->ring.last_marks);
    uint64_t tag = ANY_OF(random, &scene->ring.tags);
    bool tag_counts = tag != end->cursor - slot->address && !end->point.flags;
    switch (random_below(random, 4)) {
    case 0:
        *slot_bytes(slot, tag_counts ? tag : last_mark) =
            (uint8_t)(UINT8_MAX - random_below(random, UINT8_MAX - MARK_BURST_START));
        break;
    case 1:
        memset(slot_bytes(slot, last_mark), 0, STEP_WIDE_SIZE);
        break;
    case 2:
        slot->shared->head =
            slot->tail - 1 - (uint32_t)random_below(random, UINT32_MAX - RING_CHUNKS);
        break;
    default:
        do
            end->cursor = random_word(random) + (one_in(random, 2) ? slot->address : 0);
        while (range_has((struct range){SLOT_RING, SLOT_END}, end->cursor - slot->address));
    }
}

static void play_with_plain_corruption(uint64_t *random)
{
    AUTO(scene_drop) struct scene *scene = scene_new(random);
    open_window(scene);
    run(scene);
    struct path_end end = ring_halt(&scene->ring);
    corrupt_plainly(scene, &end);
    close_window(scene, end);

    AUTO(story_drop) struct story story = finish(scene);
    assert_true(story.corruptions > 0);
    assert_true(ring_is_wiped(&scene->ring));
}

static uint8_t random_tag(uint64_t *random)
{
    uint64_t wide = STEP_WIDE + random_below(random, MARK_BURST_START - STEP_WIDE + 2);
    return (uint8_t)(one_in(random, 4) ? random_word(random) : wide);
}

/* In the ring, and often where a chunk begins or ends, or where the thread has written. */
static uint64_t random_offset(const struct ring *ring, uint64_t *random)
{
    uint64_t chunk = slot_chunk_offset(ring->slot, ring->head - (uint32_t)random_below(random, 4));
    switch (random_below(random, 4)) {
    case 0:
        return chunk + random_below(random, 128);
    case 1:
        return chunk + CHUNK_SIZE - 1 - random_below(random, 128);
    case 2:
        return ANY_OF(random, &ring->tags);
    default:
        return SLOT_RING + random_below(random, range_size(RING_OFFSETS));
    }
}

/* Any change. The other thread calls this too, so it reads nothing that the controller writes. */
static void corrupt(const struct ring *ring, uint64_t *random)
{
    struct slot *shared = ring->slot->shared;
    uint64_t offset = random_offset(ring, random);
    uint8_t *place = slot_bytes(ring->slot, offset);
    size_t size =
        MIN(random_below(random, one_in(random, 8) ? CHUNK_SIZE : 32), SLOT_VOID - offset);
    switch (random_below(random, 8)) {
    case 0:
        shared->head = (uint32_t)random_near(random, ring->head, RING_CHUNKS);
        break;
    case 1:
        shared->tail = (uint32_t)random_word(random);
        shared->wants_room = one_in(random, 2);
        shared->request = one_in(random, 4);
        break;
    case 2:
        scribble(random, place, size);
        shared->places[random_below(random, sizeof shared->places)] = (uint8_t)random_word(random);
        break;
    case 3:
        memset(place, random_tag(random), size);
        break;
    default:
        *place = random_tag(random);
    }
}

static struct path_end corrupt_end(struct scene *scene, struct path_end end)
{
    if (one_in(scene->random, 2))
        end.cursor = scene->slot.address + random_offset(&scene->ring, scene->random);
    if (one_in(scene->random, 2))
        end.point.flags = (uint8_t)random_word(scene->random);
    return end;
}

static void play_with_any_corruption(uint64_t *random)
{
    AUTO(scene_drop) struct scene *scene = scene_new(random);
    do {
        open_window(scene);
        run(scene);
        struct path_end end = ring_halt(&scene->ring);
        for (uint64_t left = random_below(random, 32); left; left--)
            corrupt(&scene->ring, random);
        if (one_in(random, 2))
            path_collect(&scene->path, &scene->slot);
        close_window(scene, corrupt_end(scene, end));
    } while (one_in(random, 2));
    AUTO(story_drop) struct story story = finish(scene);
}

static void *keep_corrupting(void *argument)
{
    struct scene *scene = argument;
    uint64_t random = *scene->random;
    for (scene->is_racing = true; scene->is_racing;)
        corrupt(&scene->ring, &random);
    return NULL;
}

static void play_with_a_race(uint64_t *random)
{
    AUTO(scene_drop) struct scene *scene = scene_new(random);
    open_window(scene);
    run(scene);
    struct path_end end = ring_halt(&scene->ring);

    pthread_t scribbler;
    assert_int_equal(pthread_create(&scribbler, NULL, keep_corrupting, scene), 0);
    while (!scene->is_racing)
        sched_yield();
    for (int i = 0; i < 8; i++) {
        path_collect(&scene->path, &scene->slot);
        close_window(scene, corrupt_end(scene, end));
        path_begin(&scene->path, end.pc, TRACE_EDGE_WINDOW);
    }
    scene->is_racing = false;
    assert_int_equal(pthread_join(scribbler, NULL), 0);
    AUTO(story_drop) struct story story = finish(scene);
}

TEST(a_sound_ring_comes_back_from_the_trace)
{
    play_rounds(200, play_honestly);
}

TEST(plain_corruption_is_a_loss)
{
    play_rounds(300, play_with_plain_corruption);
}

TEST(any_corruption_leaves_a_whole_trace)
{
    play_rounds(200, play_with_any_corruption);
}

TEST(a_ring_may_change_while_it_is_read)
{
    play_rounds(50, play_with_a_race);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FUZZ_TEST(a_sound_ring_comes_back_from_the_trace),
        FUZZ_TEST(plain_corruption_is_a_loss),
        FUZZ_TEST(any_corruption_leaves_a_whole_trace),
        FUZZ_TEST(a_ring_may_change_while_it_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
