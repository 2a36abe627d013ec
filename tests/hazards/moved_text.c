/* The program's text is also mapped at a second address, and the original is replaced by an
 * anonymous copy, as programs do to get huge pages. */
#include "hazard.h"

#include <fcntl.h>
#include <sys/mman.h>

extern char __executable_start[], etext[];

static size_t size;
static char *second;

/* Position-independent code gives the address of the copy that runs. */
OPAQUE static uintptr_t own_address(void)
{
    return (uintptr_t)own_address;
}

static void move_text(void)
{
    void *copy = hazard_map(size, PROT_READ | PROT_WRITE);
    madvise(copy, size, MADV_HUGEPAGE);
    memcpy(copy, __executable_start, size);
    CHECK(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
    CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, __executable_start) ==
          __executable_start);
}

static void run_both_copies(void)
{
    uintptr_t twin = (uintptr_t)second + ((uintptr_t)own_address - (uintptr_t)__executable_start);
    for (int i = 0; i < 50; i++) {
        CHECK(own_address() == (uintptr_t)own_address);
        CHECK(((uintptr_t(*)(void))twin)() == twin);
        hazard_busy();
    }
    move_text();
}

int main(void)
{
    size = (size_t)(etext - __executable_start);
    size += -size % (size_t)getpagesize();
    int file = open("/proc/self/exe", O_RDONLY);
    CHECK((second = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0)) != MAP_FAILED);
    hazard_must_trace("own_address");
    hazard_repeat(run_both_copies);
    return hazard_passed();
}
