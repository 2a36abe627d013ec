/* Where values are known this is exact or nearly so, as compilers rely on. Where they are not, it
 * errs toward defined. */
#include "bits.h"

HANDLER_INLINE uint64_t least(struct bits a)
{
    return a.value & ~a.undefined;
}

HANDLER_INLINE uint64_t greatest(struct bits a)
{
    return a.value | a.undefined;
}

HANDLER_INLINE uint64_t may_be_one(struct bits a)
{
    return a.has_value ? greatest(a) : a.undefined;
}

HANDLER_INLINE uint64_t may_be_zero(struct bits a)
{
    return a.has_value ? ~least(a) : a.undefined;
}

HANDLER_INLINE uint64_t spread_up(uint64_t undefined)
{
    return undefined | -undefined;
}

/* A carry is undefined where the extremes differ. */
PERCH_HANDLER static uint64_t undefined_in_sum(struct bits a, struct bits b, bool subtracts)
{
    uint64_t either = a.undefined | b.undefined;
    if (!a.has_value || !b.has_value)
        return spread_up(either);
    return either | (subtracts ? (least(a) - greatest(b)) ^ (greatest(a) - least(b))
                               : (least(a) + least(b)) ^ (greatest(a) + greatest(b)));
}

/* The low zeros of one factor move the other's undefined bits up. */
PERCH_HANDLER static uint64_t undefined_in_product(struct bits a, struct bits b)
{
    uint64_t lowest_of_a = a.has_value ? greatest(a) & -greatest(a) : 1;
    uint64_t lowest_of_b = b.has_value ? greatest(b) & -greatest(b) : 1;
    return spread_up(a.undefined * lowest_of_b | b.undefined * lowest_of_a);
}

PERCH_HANDLER static uint64_t moved(enum perch_deed deed, size_t bytes, uint64_t value,
                                    uint64_t amount)
{
    unsigned bits = 8 * (unsigned)bytes;
    unsigned count = (unsigned)amount & (bits - 1);
    uint64_t reversed = 0;
    switch (deed) {
    case PERCH_FLOW_SHIFT_LEFT:
        return value << count;
    case PERCH_FLOW_SHIFT_RIGHT:
        return value >> count;
    case PERCH_FLOW_SHIFT_SIGNED:
        return (uint64_t)((int64_t)with_sign(value, bytes) >> count);
    case PERCH_FLOW_ROTATE_RIGHT:
        return value >> count | value << (-count & (bits - 1));
    default:
        for (unsigned i = 0; i < bits; i++)
            reversed = reversed << 1 | (value >> i & 1);
        return reversed;
    }
}

/* Only the bits up to the first defined one count. */
PERCH_HANDLER static bool is_count_defined(enum perch_deed deed, struct bits a)
{
    uint64_t ones = a.has_value ? least(a) : 0;
    if (!a.undefined || !ones)
        return !a.undefined;
    return deed == PERCH_FLOW_COUNT_LOW_ZEROS ? (ones & -ones) < (a.undefined & -a.undefined)
                                              : ones > a.undefined;
}

PERCH_HANDLER static struct bits compute(enum perch_deed deed, size_t bytes, struct bits a,
                                         struct bits b)
{
    uint64_t either = a.undefined | b.undefined;
    bool is_known = a.has_value && b.has_value;
    switch (deed) {
    case PERCH_FLOW_AND:
        return (struct bits){a.value & b.value, either & may_be_one(a) & may_be_one(b), is_known};
    case PERCH_FLOW_OR:
        return (struct bits){a.value | b.value, either & may_be_zero(a) & may_be_zero(b), is_known};
    case PERCH_FLOW_XOR:
        return (struct bits){a.value ^ b.value, either, is_known};
    case PERCH_FLOW_ADD:
        return (struct bits){a.value + b.value, undefined_in_sum(a, b, false), is_known};
    case PERCH_FLOW_SUBTRACT:
        return (struct bits){a.value - b.value, undefined_in_sum(a, b, true), is_known};
    case PERCH_FLOW_MULTIPLY:
        return (struct bits){a.value * b.value, undefined_in_product(a, b), is_known};
    case PERCH_FLOW_SHIFT_LEFT ... PERCH_FLOW_REVERSE_BITS:
        if (b.undefined & (8 * bytes - 1) || (!b.has_value && a.undefined))
            return (struct bits){.undefined = UINT64_MAX};
        return (struct bits){moved(deed, bytes, a.value, b.value),
                             moved(deed, bytes, a.undefined, b.value), is_known};
    case PERCH_FLOW_COUNT_LOW_ZEROS:
    case PERCH_FLOW_COUNT_HIGH_ZEROS:
        return (struct bits){.undefined = is_count_defined(deed, a) ? 0 : UINT64_MAX};
    default:
        return (struct bits){.undefined = either ? UINT64_MAX : 0};
    }
}

HANDLER_INLINE struct bits cut(struct bits a, size_t bytes)
{
    return (struct bits){a.value & mask_of(bytes), a.undefined & mask_of(bytes), a.has_value};
}

PERCH_HANDLER struct bits bits_compute(enum perch_deed deed, size_t bytes, struct bits a,
                                       struct bits b)
{
    return cut(compute(deed, bytes, cut(a, bytes), cut(b, bytes)), bytes);
}

PERCH_HANDLER static bool is_order_defined(struct bits a, struct bits b)
{
    return greatest(a) < least(b) || least(a) >= greatest(b);
}

PERCH_HANDLER uint8_t bits_flags(enum perch_deed deed, size_t bytes, struct bits a, struct bits b)
{
    uint64_t sign = UINT64_C(1) << (8 * bytes - 1) % 64;
    a = cut(a, bytes);
    b = cut(b, bytes);
    uint64_t either = a.undefined | b.undefined;
    if (!either)
        return 0;
    bool is_known = a.has_value && b.has_value;
    unsigned defined = is_known && (a.value ^ b.value) & ~either ? PERCH_FLAG_ZERO : 0;
    if (!(undefined_in_sum(a, b, true) & sign))
        defined |= PERCH_FLAG_SIGN | (deed == PERCH_FLOW_COMPARE ? 0 : PERCH_FLAG_LESS);
    if (deed == PERCH_FLOW_TEST)
        defined |= PERCH_FLAG_CARRY;
    if (deed == PERCH_FLOW_COMPARE && is_known) {
        defined |= is_order_defined(a, b) ? PERCH_FLAG_CARRY : 0;
        a.value ^= sign;
        b.value ^= sign;
        defined |= is_order_defined(a, b) ? PERCH_FLAG_LESS : 0;
    }
    return (uint8_t)(PERCH_FLAGS & ~defined);
}
