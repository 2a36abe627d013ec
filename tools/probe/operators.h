/* Arithmetic on 64 bits, the same for the compiler, the interpreter and the maps. None of it traps.
 */
#pragma once

#include <perch/handler.h>

#define HANDLER_INLINE static inline __attribute__((always_inline)) PERCH_HANDLER

enum operation {
    DO_ASSIGN,
    DO_ADD,
    DO_SUBTRACT,
    DO_MULTIPLY,
    DO_AND,
    DO_OR,
    DO_XOR,
    DO_SHIFT_LEFT,
    DO_SHIFT_RIGHT,
    DO_SHIFT_SIGNED,
    DO_EQUAL,
    DO_UNEQUAL,

    /* Each of these is followed by its signed form. */
    DO_BELOW,
    DO_LESS,
    DO_BELOW_OR_EQUAL,
    DO_LESS_OR_EQUAL,
    DO_ABOVE,
    DO_GREATER,
    DO_ABOVE_OR_EQUAL,
    DO_GREATER_OR_EQUAL,
    DO_DIVIDE,
    DO_DIVIDE_SIGNED,
    DO_REMAINDER,
    DO_REMAINDER_SIGNED,
    DO_MIN,
    DO_MIN_SIGNED,
    DO_MAX,
    DO_MAX_SIGNED,
};

static inline enum operation with_sign(enum operation operation, bool is_signed)
{
    return operation >= DO_BELOW && is_signed ? operation + 1 : operation;
}

static inline bool is_comparison(enum operation operation)
{
    return operation >= DO_EQUAL && operation < DO_DIVIDE;
}

HANDLER_INLINE uint64_t divide_signed(uint64_t a, uint64_t b)
{
    if (b == UINT64_MAX)
        return -a;
    return b ? (uint64_t)((int64_t)a / (int64_t)b) : 0;
}

HANDLER_INLINE uint64_t compute(enum operation operation, uint64_t a, uint64_t b)
{
    /* clang-format off */
    switch (operation) {
    case DO_ASSIGN:           return b;
    case DO_ADD:              return a + b;
    case DO_SUBTRACT:         return a - b;
    case DO_MULTIPLY:         return a * b;
    case DO_AND:              return a & b;
    case DO_OR:               return a | b;
    case DO_XOR:              return a ^ b;
    case DO_SHIFT_LEFT:       return a << (b & 63);
    case DO_SHIFT_RIGHT:      return a >> (b & 63);
    case DO_SHIFT_SIGNED:     return (uint64_t)((int64_t)a >> (b & 63));
    case DO_EQUAL:            return a == b;
    case DO_UNEQUAL:          return a != b;
    case DO_BELOW:            return a < b;
    case DO_LESS:             return (int64_t)a < (int64_t)b;
    case DO_BELOW_OR_EQUAL:   return a <= b;
    case DO_LESS_OR_EQUAL:    return (int64_t)a <= (int64_t)b;
    case DO_ABOVE:            return a > b;
    case DO_GREATER:          return (int64_t)a > (int64_t)b;
    case DO_ABOVE_OR_EQUAL:   return a >= b;
    case DO_GREATER_OR_EQUAL: return (int64_t)a >= (int64_t)b;
    case DO_DIVIDE:           return b ? a / b : 0;
    case DO_DIVIDE_SIGNED:    return divide_signed(a, b);
    case DO_REMAINDER:        return b ? a % b : a;
    case DO_REMAINDER_SIGNED: return a - divide_signed(a, b) * b;
    case DO_MIN:              return a < b ? a : b;
    case DO_MIN_SIGNED:       return (int64_t)a < (int64_t)b ? a : b;
    case DO_MAX:              return a > b ? a : b;
    case DO_MAX_SIGNED:       return (int64_t)a > (int64_t)b ? a : b;
    }
    /* clang-format on */
    return 0;
}
