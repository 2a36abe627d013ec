/* Maps, moves and unmaps memory under the tool `mirror`, and checks what becomes of its shadow.
 * The argument is the granule. */
#include "check.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>

#define SIZE ((size_t)1 << 20)
#define GIGABYTE ((size_t)1 << 30)

void touch(char *place);
size_t is_marked(const char *place);

static size_t granule;

OPAQUE void touch(char *place)
{
    *place = 1;
}

OPAQUE size_t is_marked(const char *place)
{
    return (uintptr_t)place;
}

static char *map(uintptr_t wish, size_t size, int flags)
{
    char *start = mmap((void *)wish, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
    CHECK(start != MAP_FAILED);
    madvise(start, size, MADV_NOHUGEPAGE);
    return start;
}

/* The place starts a granule. */
static void expect_only(const char *place)
{
    CHECK(is_marked(place) == 1 && is_marked(place + granule - 1) == 1);
    CHECK(!is_marked(place - 1) && !is_marked(place + granule));
}

static void try_at(char *place)
{
    CHECK(!is_marked(place));
    touch(place + granule / 2);
    expect_only(place);
}

static void follow_changes(void)
{
    char *old = map(0, SIZE, 0);
    char *far = map(0x200000000000, 2 * SIZE, 0);
    try_at(old + 4096);
    try_at(far + 8192);
    CHECK(mremap(old, SIZE, 2 * SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, far) == far);
    expect_only(far + 4096);
    CHECK(!is_marked(far + 8192));
    CHECK(!is_marked(map((uintptr_t)old, SIZE, MAP_FIXED) + 4096));

    try_at(far + SIZE + 4096);
    CHECK(!munmap(far + SIZE, SIZE) && mremap(far, SIZE, 2 * SIZE, 0) == far);
    CHECK(!is_marked(far + SIZE + 4096));
    expect_only(far + 4096);
    CHECK(!is_marked(map((uintptr_t)far, SIZE, MAP_FIXED) + 4096));
}

static size_t resident_pages(void)
{
    char text[100] = "";
    char *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(text, sizeof text, file) && !fclose(file) && strtoul(text, &rest, 10));
    return strtoul(rest, NULL, 10);
}

static void attach_twice(void)
{
    int id = shmget(IPC_PRIVATE, SIZE, 0600);
    char *first = shmat(id, NULL, 0);
    CHECK(id >= 0 && (intptr_t)first != -1);
    try_at(first + 4096);
    CHECK(!shmdt(first) && shmat(id, first, 0) == first && !shmctl(id, IPC_RMID, NULL));
    CHECK(!is_marked(first + 4096));
}

int main(int argc, char **argv)
{
    static _Alignas(64) char variable[256];
    _Alignas(64) char local[256];
    CHECK(argc == 2);
    granule = strtoul(argv[1], NULL, 10);
    try_at(variable + 64);
    try_at(local + 64);
    follow_changes();
    attach_twice();

    /* These have the same low bits. */
    for (uintptr_t unit = 1; unit < 0x7000; unit += 0x3ff)
        try_at(map(unit << 32, SIZE, 0) + 4096);

    size_t before = resident_pages();
    char *vast = map(0, 40 * GIGABYTE, 0);
    for (size_t at = 4096; at < 40 * GIGABYTE; at += GIGABYTE)
        try_at(vast + at);
    CHECK(resident_pages() - before < 1000);
    puts("followed");
    return 0;
}
