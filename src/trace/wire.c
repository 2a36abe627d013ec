#include "trace/wire.h"

enum {
    DIGIT_BITS = 7,
    MORE_DIGITS = 1 << DIGIT_BITS,
    MAX_DIGITS = 10,
};

void wire_put_raw(struct wire_out *out, struct bytes bytes)
{
    if (!bytes.size)
        return;
    vec_reserve(out, bytes.size);
    memcpy(out->items + out->count, bytes.data, bytes.size);
    out->count += bytes.size;
}

void wire_put_number(struct wire_out *out, uint64_t number)
{
    vec_reserve(out, MAX_DIGITS);
    for (; number >= MORE_DIGITS; number >>= DIGIT_BITS)
        out->items[out->count++] = (uint8_t)(number | MORE_DIGITS);
    out->items[out->count++] = (uint8_t)number;
}

void wire_put_near(struct wire_out *out, uint64_t value, uint64_t base)
{
    uint64_t difference = value - base;
    wire_put_number(out, (difference << 1) ^ -(difference >> 63));
}

void wire_put_bytes(struct wire_out *out, struct bytes bytes)
{
    wire_put_number(out, bytes.size);
    wire_put_raw(out, bytes);
}

void wire_put_text(struct wire_out *out, const char *text)
{
    if (text)
        wire_put_raw(out, (struct bytes){(const uint8_t *)text, strnlen(text, WIRE_MAX_TEXT)});
    vec_push(out, 0);
}

struct bytes wire_get_raw(struct wire_in *in, uint64_t size)
{
    wire_require(in, size <= in->rest.size);
    if (in->bad || !size)
        return (struct bytes){0};
    struct bytes bytes = {in->rest.data, size};
    in->rest.data += size;
    in->rest.size -= size;
    return bytes;
}

uint64_t wire_get_long_number(struct wire_in *in)
{
    uint64_t number = 0;
    for (size_t i = 0; i < MIN(in->rest.size, MAX_DIGITS); i++) {
        uint64_t digit = in->rest.data[i];
        number |= (digit % MORE_DIGITS) << (i * DIGIT_BITS);
        if (digit < MORE_DIGITS) {
            wire_get_raw(in, i + 1);
            return number;
        }
    }
    wire_require(in, false);
    return 0;
}

struct bytes wire_get_bytes(struct wire_in *in)
{
    return wire_get_raw(in, wire_get_number(in));
}

const char *wire_get_text(struct wire_in *in)
{
    const char *text = (const char *)in->rest.data;
    size_t length = in->rest.size ? strnlen(text, in->rest.size) : 0;
    wire_require(in, length <= WIRE_MAX_TEXT);
    wire_get_raw(in, length + 1);
    return in->bad ? "" : text;
}
