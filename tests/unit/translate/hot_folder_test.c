/* Which undamaged lists of hot code a folder keeps, and which it gives back. */
#include "../trace/support.h"

#include "runtime/abi.h"
#include "translate/hot_list.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define BUILD_ID ((struct bytes){(const uint8_t *)"\x01\xab", 2})
#define FILE_NAME "01ab.hot"
#define DAY ((time_t)24 * 60 * 60)

static char path[] = P_tmpdir "/perch-test-XXXXXX";
static int folder;

static int make_folder(void **state)
{
    (void)state;
    folder = mkdtemp(path) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return folder < 0;
}

static int remove_folder(void **state)
{
    (void)state;
    unlinkat(folder, FILE_NAME, 0);
    close(folder);
    return rmdir(path);
}

static size_t count_read(struct bytes build_id)
{
    hot_list list = {0};
    hot_list_read(folder, build_id, &list);
    size_t count = list.count;
    vec_free(&list);
    return count;
}

static void write_one(struct bytes build_id, struct hot_entry entry)
{
    hot_list_write(folder, build_id, &(hot_list){.items = &entry, .count = 1});
}

static void set_age(const char *name, time_t age)
{
    struct timespec then = {.tv_sec = time(NULL) - age};
    assert_int_equal(utimensat(folder, name, (struct timespec[]){then, then}, 0), 0);
}

TEST(an_entry_out_of_range_spoils_a_list)
{
    write_one(BUILD_ID, (struct hot_entry){.arrival = ARRIVALS});
    assert_int_equal(count_read(BUILD_ID), 0);
    write_one(BUILD_ID, (struct hot_entry){.is_indirect = 2});
    assert_int_equal(count_read(BUILD_ID), 0);
}

TEST(a_list_lasts_thirty_days)
{
    write_one(BUILD_ID, (struct hot_entry){0});
    set_age(FILE_NAME, 29 * DAY);
    assert_int_equal(count_read(BUILD_ID), 1);
    set_age(FILE_NAME, 31 * DAY);
    assert_int_equal(count_read(BUILD_ID), 0);
}

TEST(a_renamed_list_is_not_another_builds)
{
    write_one((struct bytes){(const uint8_t *)"\x02", 1}, (struct hot_entry){0});
    assert_int_equal(renameat(folder, "02.hot", folder, FILE_NAME), 0);
    assert_int_equal(count_read(BUILD_ID), 0);
}

TEST(the_oldest_list_makes_room)
{
    write_one(BUILD_ID, (struct hot_entry){0});
    set_age(FILE_NAME, DAY);
    for (unsigned i = 0; i < MAX_HOT_LISTS; i++) {
        assert_int_equal(count_read(BUILD_ID), 1);
        uint8_t id[] = {0, (uint8_t)(i >> 8), (uint8_t)i};
        write_one((struct bytes){id, sizeof id}, (struct hot_entry){0});
    }
    assert_int_equal(count_read(BUILD_ID), 0);
    for (unsigned i = 0; i < MAX_HOT_LISTS; i++) {
        AUTO(mem_drop) char *name = text_format("%06x.hot", i);
        assert_int_equal(unlinkat(folder, name, 0), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_out_of_range_spoils_a_list),
        cmocka_unit_test(a_list_lasts_thirty_days),
        cmocka_unit_test(a_renamed_list_is_not_another_builds),
        cmocka_unit_test(the_oldest_list_makes_room),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
