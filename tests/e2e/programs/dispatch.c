/* The indirect branches that compilers make: jump tables, computed goto and tail calls. */
#include "check.h"

static unsigned is_odd(unsigned number);

OPAQUE static unsigned is_even(unsigned number)
{
    return number == 0 ? 1 : is_odd(number - 1);
}

static unsigned (*volatile is_even_pointer)(unsigned) = is_even;

OPAQUE static unsigned is_odd(unsigned number)
{
    return number == 0 ? 0 : is_even_pointer(number - 1);
}

OPAQUE static unsigned by_switch(const char *program, unsigned value)
{
    for (;; program++) {
        switch (*program) {
        case '0':
            value += 7;
            break;
        case '1':
            value *= 3;
            break;
        case '2':
            value ^= 0x55;
            break;
        case '3':
            value >>= 1;
            break;
        case '4':
            value += is_even(value % 16);
            break;
        case '5':
            return value;
        }
    }
}

OPAQUE static unsigned by_goto(const char *program, unsigned value)
{
    static const void *const labels[] = {&&add, &&triple, &&flip, &&halve, &&make_odd, &&stop};
#define NEXT goto *labels[*program++ - '0']
    NEXT;
add:
    value += 7;
    NEXT;
triple:
    value *= 3;
    NEXT;
flip:
    value ^= 0x55;
    NEXT;
halve:
    value >>= 1;
    NEXT;
make_odd:
    value |= 1;
    NEXT;
stop:
    return value;
}

int main(void)
{
    const char *program = "01234432100241305";
    for (unsigned value = 0; value < 20; value++)
        CHECK(by_switch(program, value) == by_goto(program, value));
    return 0;
}
