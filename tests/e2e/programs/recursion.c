/* Recursion through 500 KiB of stack, twice, so that return addresses collide in any table
 * that the stack pointer indexes. Two call sites make a wrong return show. */
#include "check.h"

enum {
    DEPTH = 2000,
    FRAME_SIZE = 240,
};

OPAQUE static unsigned descend(unsigned depth)
{
    volatile unsigned char frame[FRAME_SIZE];
    if (depth == 0)
        return 0;
    frame[0] = 1;
    if (depth % 3 == 0)
        return descend(depth - 1) + frame[0];
    return descend(depth - 1) + 2U * frame[0];
}

int main(void)
{
    for (int round = 0; round < 2; round++)
        CHECK(descend(DEPTH) == 2 * DEPTH - DEPTH / 3);
    return 0;
}
