/* There is no free space within the reach of any branch or operand, and a literal pool changes. */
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
    hazard_busy();
}

int main(void)
{
    const uint32_t load_from_next_page[] = {0x18000000 | PAGE / 4 << 5, 0xd65f03c0};
    code = hazard_map((size_t)2 * PAGE, PROT_READ | PROT_WRITE);
    cpu_write_code(code, load_from_next_page, sizeof load_from_next_page);
    CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
    fill_space_around(&code);
    hazard_must_trace("hazard_work");
    hazard_repeat(change_pool_and_call);
    return hazard_passed();
}
