/* A list of hot code comes back as it was written, or not at all. */
#include "chance.h"

#include "translate/hot_list.h"

#include <fcntl.h>
#include <unistd.h>

#define BUILD_ID ((struct bytes){(const uint8_t[]){0xab, 0x01}, 2})
#define NAME "ab01.hot"

static void damage(int folder, uint64_t *random)
{
    AUTO(fd_drop) int fd = openat(folder, NAME, O_RDWR);
    off_t size = lseek(fd, 0, SEEK_END);
    off_t place = (off_t)random_below(random, (uint64_t)size);
    uint8_t byte;
    assert_int_equal(pread(fd, &byte, 1, place), 1);
    byte ^= (uint8_t)(1U << random_below(random, 8));
    if (one_in(random, 2))
        assert_int_equal(pwrite(fd, &byte, 1, place), 1);
    else if (one_in(random, 2))
        assert_int_equal(ftruncate(fd, place), 0);
    else
        assert_int_equal(ftruncate(fd, size + 1 + (off_t)(random_word(random) % MIB(64))), 0);
}

static void play(uint64_t *random)
{
    char path[] = "/tmp/perch-test-XXXXXX";
    assert_non_null(mkdtemp(path));
    AUTO(fd_drop) int folder = open(path, O_RDONLY | O_DIRECTORY);
    hot_list written = {0};
    hot_list read = {0};
    for (uint64_t left = 1 + random_below(random, 50); left; left--)
        vec_push(&written, (struct hot_entry){.address = random_word(random),
                                              .uses = (uint16_t)random_word(random),
                                              .arrival = one_in(random, 2),
                                              .is_indirect = one_in(random, 2)});
    hot_list_write(folder, BUILD_ID, &written);
    hot_list_read(folder, BUILD_ID, &read);
    assert_int_equal(read.count, written.count);
    assert_memory_equal(read.items, written.items, written.count * sizeof *written.items);

    vec_free(&read);
    damage(folder, random);
    hot_list_read(folder, BUILD_ID, &read);
    assert_int_equal(read.count, 0);

    vec_free(&read);
    vec_free(&written);
    assert_int_equal(unlinkat(folder, NAME, 0), 0);
    assert_int_equal(rmdir(path), 0);
}

TEST(any_damage_empties_a_list)
{
    play_rounds(500, play);
}

int main(void)
{
    const struct CMUnitTest tests[] = {FUZZ_TEST(any_damage_empties_a_list)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
