/* The least that a JIT does for perch/annotate.h: it marks its region once, and tells of each
 * change.
 *
 *     cc $(pkg-config --cflags perch) annotated_jit.c && perch record --full -- ./a.out
 *
 * Its "compiler" copies one of two functions, so that it works on any CPU. */
#include <perch/annotate.h>

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
    REGION_SIZE = 1 << 16,
    FUNCTION_SIZE = 32
};

typedef int function(int);

static int twice(int number)
{
    return 2 * number;
}

static int square(int number)
{
    return number * number;
}

static function *compile(char *place, function *source)
{
    memcpy(place, (const void *)source, FUNCTION_SIZE);
    __builtin___clear_cache(place, place + FUNCTION_SIZE);
    perch_code_changed(place, FUNCTION_SIZE);
    return (function *)(void *)place;
}

int main(void)
{
    char *region = mmap(NULL, REGION_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED)
        return 1;
    perch_code_mark(region, REGION_SIZE);
    int sum = 0;
    for (int number = 0; number < 1000; number++)
        sum += compile(region, number % 2 ? square : twice)(number);
    printf("%d\n", sum);
    perch_code_unmark(region);
    return munmap(region, REGION_SIZE);
}
