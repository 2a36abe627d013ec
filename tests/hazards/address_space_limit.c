/* RLIMIT_AS leaves little room, and the program needs some of it. */
#include "hazard.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum {
    ROOM = 32 << 20,
    NEEDED = 1 << 20,
};

static rlim_t address_space_size(void)
{
    unsigned long pages;
    FILE *sizes = fopen("/proc/self/statm", "r");
    CHECK(sizes && fscanf(sizes, "%lu", &pages) == 1 && fclose(sizes) == 0);
    return pages * (rlim_t)getpagesize();
}

static void use_room(void)
{
    void *memory = hazard_map(NEEDED, PROT_READ | PROT_WRITE);
    hazard_busy();
    CHECK(munmap(memory, NEEDED) == 0);
}

int main(void)
{
    rlim_t limit = address_space_size() + ROOM;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
    hazard_may_refuse();
    hazard_repeat(use_room);
    return hazard_passed();
}
