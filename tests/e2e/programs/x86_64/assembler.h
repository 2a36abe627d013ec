/* The instructions of a very small compiler. A function takes a number, and returns one. Each of
 * these returns where the next instruction goes. */
#pragma once

#include <stdint.h>
#include <string.h>

enum {
    ADDITION_SIZE = 5
};

static inline uint8_t *put_bytes(uint8_t *at, const char *bytes, size_t size)
{
    return mempcpy(at, bytes, size);
}

static inline uint8_t *put_word(uint8_t *at, uint32_t word)
{
    return mempcpy(at, &word, sizeof word);
}

static inline uint8_t *put_entry(uint8_t *at)
{
    return put_bytes(at, "\x89\xf8", 2);
}

/* Of less than 4096. */
static inline uint8_t *put_addition(uint8_t *at, uint32_t amount)
{
    return put_word(put_bytes(at, "\x05", 1), amount);
}

/* Over an addition. */
static inline uint8_t *put_skip_if_even(uint8_t *at)
{
    return put_bytes(at, "\xa8\x01\x74\x05", 4);
}

static inline uint8_t *put_loop_until_multiple_of_8(uint8_t *at, const uint8_t *head)
{
    at = put_bytes(at, "\xa8\x07\x0f\x85", 4);
    return put_word(at, (uint32_t)(head - at - 4));
}

/* Of one that calls nothing. */
static inline uint8_t *put_call(uint8_t *at, const uint8_t *callee)
{
    at = put_bytes(at, "\x89\xc7\xe8", 3);
    return put_word(at, (uint32_t)(callee - at - 4));
}

static inline uint8_t *put_return(uint8_t *at)
{
    return put_bytes(at, "\xc3", 1);
}

/* Makes the addition that follows one of the function's argument. */
static inline uint8_t *put_rewriting(uint8_t *at)
{
    return put_word(put_bytes(at, "\x89\x3d", 2), 1);
}

/* An instruction of four bytes that jumps to itself, and one that does nothing. */
#define WORD_OF_SPIN 0x9090feebU
#define WORD_OF_NOTHING 0x00401f0fU
