/* Work whose path depends on one number, and on nothing else. */
#pragma once

#include "check.h"

#include <stdint.h>

OPAQUE static uintptr_t halve(uintptr_t number)
{
    return number / 2;
}

OPAQUE static uintptr_t triple(uintptr_t number)
{
    return 3 * number + 1;
}

OPAQUE static uintptr_t collatz_steps(uintptr_t number)
{
    static uintptr_t (*const volatile rules[])(uintptr_t) = {halve, triple};
    uintptr_t steps = 0;
    for (; number != 1; steps++)
        number = rules[number % 2](number);
    return steps;
}
