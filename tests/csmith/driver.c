/* Runs a program of Csmith's again and again from the same data, so that its code gets hot, and
 * prints its checksum each time. That program is built with -Dmain=csmith_main. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern char __data_start[], _end[];

int csmith_main(void);

/* It goes on until its output is closed. */
int main(void)
{
    size_t size = (size_t)(_end - __data_start);
    char *fresh = malloc(size);
    if (!fresh)
        return 1;
    memcpy(fresh, __data_start, size);
    while (!csmith_main() && !fflush(stdout))
        memcpy(__data_start, fresh, size);
    return 1;
}
