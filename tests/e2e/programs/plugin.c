/* Built twice, as two libraries of one size whose code differs at the same offsets. */
#include "plugin.h"

#ifdef DOUBLING
OPAQUE static unsigned plugin_doubles(unsigned value)
{
    return 2 * value;
}

unsigned plugin_apply(unsigned value)
{
    return plugin_doubles(value);
}
#else
OPAQUE static unsigned plugin_squares(unsigned value)
{
    volatile unsigned sum = 0;
    for (unsigned i = 0; i < value; i++)
        sum += value;
    return sum;
}

unsigned plugin_apply(unsigned value)
{
    return plugin_squares(value);
}
#endif
