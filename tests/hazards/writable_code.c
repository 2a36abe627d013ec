/* Code changes with no system call to tell of it: in place, and through a second mapping.
 * Threads come back to the cache after running it. */
#include "cpu.h"

#include <sys/mman.h>

enum {
    SIZE = 4096
};

static void *in_place, *written, *executed;

static void rewrite_and_call(void)
{
    static uint32_t version;
    cpu_write_function(in_place, ++version);
    CHECK(cpu_call_function(in_place) == version);
    cpu_write_function(written, ++version);
    CHECK(cpu_call_function(executed) == version);
    hazard_busy();
}

int main(void)
{
    int file = memfd_create("code", 0);
    CHECK(ftruncate(file, SIZE) == 0);
    in_place = hazard_map(SIZE, PROT_READ | PROT_WRITE | PROT_EXEC);
    written = mmap(NULL, SIZE, PROT_WRITE, MAP_SHARED, file, 0);
    executed = mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
    CHECK(written != MAP_FAILED && executed != MAP_FAILED);
    hazard_must_trace("hazard_work");
    hazard_repeat(rewrite_and_call);
    return hazard_passed();
}
