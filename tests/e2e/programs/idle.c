/* Like `spin`, but it does nothing at all until standard input ends. */
#include "check.h"

int main(void)
{
    char byte;
    CHECK(puts("ready") >= 0 && fflush(stdout) == 0);
    CHECK(read(STDIN_FILENO, &byte, 1) == 0);
    return 0;
}
