/* Sound programs that are hard on memcheck. The argument names one. */
#include "check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((size_t)64 << 10)

static char *volatile kept;

static void *map_page(int rights)
{
    void *page = mmap(NULL, PAGE, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    return page;
}

static void grow_and_check(size_t from, size_t to)
{
    kept = realloc(kept, to);
    CHECK(kept);
    for (size_t i = 0; i < from; i++)
        CHECK(kept[i] == 'x');
    memset(kept, 'x', to);
}

OPAQUE static void nothing(void)
{
}

/* Code that cannot be read runs natively, so its blocks change unseen. */
static void unreadable_code(void)
{
    union {
        char *bytes;
        void (*function)(void);
    } original = {.function = nothing}, copy = {map_page(PROT_WRITE | PROT_EXEC)};
    memcpy(copy.bytes, original.bytes, 16);
    __builtin___clear_cache(copy.bytes, copy.bytes + 16);
    for (int round = 0; round < 3; round++) {
        kept = malloc(8);
        copy.function();
        grow_and_check(0, 56);
        usleep(100000);
        grow_and_check(56, 100);
        free(kept);
    }
}

/* As in dash. */
static void vfork_that_allocates(void)
{
    if (!vfork()) {
        kept = memset(malloc(100), 'x', 100);
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
    grow_and_check(100, 200);
    free(kept);
}

static void allow_writing(int signal)
{
    (void)signal;
    mprotect(kept, PAGE, PROT_READ | PROT_WRITE);
}

static void write_barrier(void)
{
    kept = map_page(PROT_READ);
    signal(SIGSEGV, allow_writing);
    *kept = 1;
}

static void sealed_pointer(void)
{
    void **page = map_page(PROT_READ | PROT_WRITE);
    *page = malloc(40);
    CHECK(!mprotect(page, PAGE, PROT_READ));
    explicit_bzero(__builtin_alloca(8192), 8192);
}

static void untouched_blocks(void)
{
    static char *volatile blocks[100];
    struct rusage usage;
    mallopt(M_PERTURB, 0); /* Meson's runner asks for that */
    for (size_t i = 0; i < LENGTH(blocks); i++)
        *(blocks[i] = malloc(8 << 20)) = 1;
    CHECK(!getrusage(RUSAGE_SELF, &usage) && usage.ru_maxrss < 400 << 10);
}

static void short_strings(void)
{
    kept = strdup("short");
    CHECK(strlen(kept) == 5 && !strchr(kept, 'x') && strcmp(kept, "shorter") < 0);
}

static void junk_in_unused_argument(void)
{
    CHECK(fcntl(STDOUT_FILENO, F_GETFD, -1L) >= 0 && prctl(PR_GET_DUMPABLE, -1L) >= 0);
}

/* With jemalloc. */
static void sized_frees(void)
{
    void (*free_with_size)(void *, size_t, int);
    *(void **)&free_with_size = dlsym(RTLD_DEFAULT, "sdallocx");
    CHECK(free_with_size);
    for (size_t i = 0; i < 100000; i++) {
        size_t size = 16 + i % 64 * 16;
        kept = malloc(size);
        free_with_size(memset(kept, 1, size), size, 0);
    }
}

/* This one is not sound. */
static void overflow_in_child(void)
{
    if (!fork()) {
        kept = malloc(20);
        kept[20] = 1;
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
}

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(unreadable_code), CASE(vfork_that_allocates), CASE(write_barrier),
        CASE(sealed_pointer),  CASE(untouched_blocks),     CASE(short_strings),
        CASE(sized_frees),     CASE(overflow_in_child),    CASE(junk_in_unused_argument),
    };
    size_t i = 0;
    while (i < LENGTH(cases) && argc == 2 && strcmp(cases[i].name, argv[1]) != 0)
        i++;
    CHECK(i < LENGTH(cases) && argc == 2);
    cases[i].run();
    return 0;
}
