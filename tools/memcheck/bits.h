/* Which bits of a result are undefined, from those of the operands and their values. */
#pragma once

#include "checker.h"

/* One lane, of up to 64 bits. Vectors' values are not known. */
struct bits {
    uint64_t value;
    uint64_t undefined;
    bool has_value;
};

HANDLER_INLINE uint64_t mask_of(size_t bytes)
{
    return bytes >= sizeof(uint64_t) ? UINT64_MAX : (UINT64_C(1) << 8 * bytes) - 1;
}

HANDLER_INLINE uint64_t with_sign(uint64_t value, size_t bytes)
{
    unsigned spare = (unsigned)(64 - 8 * bytes) % 64;
    return (uint64_t)((int64_t)(value << spare) >> spare);
}

/* For the deeds that work on lanes. */
PERCH_HANDLER struct bits bits_compute(enum perch_deed deed, size_t bytes, struct bits a,
                                       struct bits b);

/* For those that set the flags: the set of the undefined ones. */
PERCH_HANDLER uint8_t bits_flags(enum perch_deed deed, size_t bytes, struct bits a, struct bits b);
