/* Code that is translated again is left out of the trace, and no other code is. */
#include "chance.h"

#include "control/recorder.h"

#include <unistd.h>

enum {
    MODULES = 24,
    BLOCK_END = 0x1020,
    STARTS = 16
};

/* The tails of one block, in several modules, differ little. */
static void add_tails(struct recorder *recorder)
{
    static const uint8_t bytes[STARTS] = {0};
    for (uint32_t id = 1; id <= MODULES; id++) {
        for (unsigned size = 1; size <= STARTS; size++) {
            struct insn insn = {.pc = BLOCK_END - size, .bytes = bytes, .size = (uint8_t)size};
            struct ir_op ops[] = {{.kind = IR_BLOCK}, {.kind = IR_COPY, .insn = &insn}};
            recorder_add_region(recorder, &(struct module){.id = id}, 0,
                                &(ir_list){ops, COUNT_OF(ops), COUNT_OF(ops)});
        }
    }
}

TEST(like_regions_are_told_apart)
{
    AUTO(scratch_drop) struct scratch file = scratch_new();
    struct progress progress = {0};
    struct recorder recorder;
    assert_ok(recorder_open(dup(file.fd), file.path, &(struct settings){0}, &progress, &recorder));
    add_tails(&recorder);
    assert_int_equal(recorder.regions.count, MODULES * STARTS);
    add_tails(&recorder);
    assert_int_equal(recorder.regions.count, MODULES * STARTS);
    assert_ok(recorder_close(&recorder, "duration"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(like_regions_are_told_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
