/* What compilers emit and BOLT may give up on, or must split into blocks that no jump reveals. */
#include "check.h"

static volatile unsigned sink;

OPAQUE static unsigned twice(unsigned n)
{
    return 2 * n;
}

__attribute__((cold)) OPAQUE static void complain(unsigned n)
{
    sink += n;
}

/* Nothing jumps to the odd cases: only the table shows that they start blocks. */
OPAQUE static void fall_through_cases(unsigned n)
{
    switch (n) {
    case 0:
        sink += 3;
        /* fall through */
    case 1:
        sink ^= 5;
        break;
    case 2:
        twice(n);
        /* fall through */
    case 3:
        sink *= 7;
        break;
    case 4:
        sink -= 11;
        /* fall through */
    case 5:
        sink |= 13;
        break;
    default:
        break;
    }
}

OPAQUE static unsigned call_last(unsigned (*function)(unsigned), unsigned n)
{
    if (n % 4 == 0)
        sink++;
    return function(n);
}

OPAQUE static void go_cold_and_return(unsigned n)
{
    if (n % 16 == 0)
        complain(n);
    if (n % 4 == 0)
        twice(n);
    sink += n;
}

OPAQUE static void interpret(const unsigned char *code)
{
    static const void *const handlers[] = {&&stop, &&add_twice, &&add};
    goto *handlers[*code++];
add_twice:
    sink++;
add:
    sink++;
    goto *handlers[*code++];
stop:
    sink--;
}

int main(void)
{
    for (unsigned n = 0; n < 100; n++) {
        fall_through_cases(2 * (n % 4));
        CHECK(call_last(twice, n) == 2 * n);
        go_cold_and_return(n);
        interpret((const unsigned char[]){1, 1, 0});
    }
    return 0;
}
