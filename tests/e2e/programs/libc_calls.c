/* Ordinary use of the C library, built in every way of linking. Each function is called twice:
 * under lazy binding only the first call goes through the resolver. */
#include "check.h"

#include <stdlib.h>

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

OPAQUE static void print_median(int *numbers, size_t count)
{
    qsort(numbers, count, sizeof *numbers, compare);
    for (size_t i = 1; i < count; i++)
        CHECK(numbers[i - 1] <= numbers[i]);

    char *text;
    CHECK(asprintf(&text, "%d", numbers[count / 2]) > 0);
    CHECK(strtol(text, NULL, 10) == numbers[count / 2]);
    puts(text);
    free(text);
}

int main(void)
{
    int numbers[] = {31, 4, 15, 9, 26, 5, 35, 8, 97};
    print_median(numbers, 5);
    print_median(numbers, LENGTH(numbers));
    return 0;
}
