/* Code in a private, read-only mapping changes when its file does. */
#include "cpu.h"

#include <sys/mman.h>

enum {
    SIZE = 4096
};

static void *written, *executed;

static void rewrite_and_call(void)
{
    static uint32_t version;
    cpu_write_function(written, ++version);
    CHECK(cpu_call_function(executed) == version);
    hazard_busy();
}

int main(void)
{
    int file = memfd_create("code", 0);
    CHECK(ftruncate(file, SIZE) == 0);
    written = mmap(NULL, SIZE, PROT_WRITE, MAP_SHARED, file, 0);
    executed = mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    CHECK(written != MAP_FAILED && executed != MAP_FAILED);
    hazard_repeat(rewrite_and_call);
    return hazard_passed();
}
