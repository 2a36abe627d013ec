/* As for x86-64. */
#pragma once

#include <stdint.h>
#include <string.h>

enum {
    ADDITION_SIZE = 4
};

static inline uint8_t *put_word(uint8_t *at, uint32_t word)
{
    return mempcpy(at, &word, sizeof word);
}

static inline uint8_t *put_entry(uint8_t *at)
{
    return put_word(at, 0x2a0003e0); /* mov w0, w0 */
}

static inline uint8_t *put_addition(uint8_t *at, uint32_t amount)
{
    return put_word(at, 0x11000000 | amount << 10);
}

static inline uint8_t *put_skip_if_even(uint8_t *at)
{
    return put_word(at, 0x36000040);
}

static inline uint8_t *put_loop_until_multiple_of_8(uint8_t *at, const uint8_t *head)
{
    at = put_word(at, 0x7200081f);
    return put_word(at, 0x54000001 | ((uint32_t)((head - at) / 4) & 0x7ffff) << 5);
}

static inline uint8_t *put_call(uint8_t *at, const uint8_t *callee)
{
    at = put_word(at, 0xaa1e03e9); /* mov x9, x30 */
    at = put_word(at, 0x94000000 | ((uint32_t)((callee - at) / 4) & 0x3ffffff));
    return put_word(at, 0xaa0903fe);
}

static inline uint8_t *put_return(uint8_t *at)
{
    return put_word(at, 0xd65f03c0);
}

static inline uint8_t *put_rewriting(uint8_t *at)
{
    static const uint32_t code[] = {
        0x52a22001, /* mov w1, #0x11000000 */
        0x2a002821, /* orr w1, w1, w0, lsl #10 */
        0x100000e2, /* adr x2, the addition */
        0xb9000041, /* str w1, [x2] */
        0xd50b7b22, /* dc cvau, x2 */
        0xd5033b9f, /* dsb ish */
        0xd50b7522, /* ic ivau, x2 */
        0xd5033b9f, /* dsb ish */
        0xd5033fdf, /* isb */
    };
    return mempcpy(at, code, sizeof code);
}

#define WORD_OF_SPIN 0x14000000U
#define WORD_OF_NOTHING 0xd503201fU
