/* No free space is within the reach of any branch or operand of the program. It spends its time in
 * code that is far from every module, and whose literal pool changes. */
#include "cpu.h"

#include <sys/mman.h>

enum {
    PAGE = 0x10000,
    STEP = 2 << 20,
};

static uint32_t *code;

static void fill_space_around(const void *place)
{
    const size_t reach = (size_t)5 << 30;
    const char *start = (const char *)place - (uintptr_t)place % STEP - reach;
    for (size_t at = 0; at < 2 * reach; at += STEP)
        (void)mmap((char *)start + at, STEP, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
}

static void change_pool_and_call(void)
{
    static uint32_t version;
    code[PAGE / sizeof *code] = ++version;
    CHECK(cpu_call_function(code) == version);
    hazard_work(1);
}

int main(void)
{
    const uint32_t count_down_and_load[] = {0x52a00040, 0x51000400, 0x35ffffe0,
                                            0x18000000 | (PAGE / 4 - 3) << 5, 0xd65f03c0};
    code = mmap((void *)0x100000000000, (size_t)2 * PAGE, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    CHECK(code != MAP_FAILED);
    cpu_write_code(code, count_down_and_load, sizeof count_down_and_load);
    CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
    fill_space_around(&code);
    hazard_must_trace("hazard_work");
    hazard_repeat(change_pool_and_call);
    return hazard_passed();
}
