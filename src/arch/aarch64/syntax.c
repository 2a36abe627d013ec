/* Operands as assemblers take them: x0, 5, [sp, 16], [x0, x1, lsl 3], [x0, #:lo12:total]. */
#include "arch/syntax.h"

#include "arch/aarch64/decode.h"

static bool take_register(const char **text, const char *prefix, uint8_t *out)
{
    const char *rest = *text;
    int64_t number = SP;
    if (!syntax_take_word(&rest, "sp") &&
        !(syntax_take(&rest, prefix) && syntax_take_number(&rest, &number) && number >= 0 &&
          number < SP))
        return false;
    *text = rest;
    *out = (uint8_t)number;
    return true;
}

static bool take_immediate(const char **text, int64_t *out)
{
    syntax_take(text, "#");
    return syntax_take_number(text, out);
}

static bool take_offset(const char **text, struct written_operand *out)
{
    if (syntax_take(text, "#:lo12:") || syntax_take(text, ":lo12:")) {
        out->low_bits = 12;
        return syntax_take_sum(text, out);
    }
    if (!take_register(text, "x", &out->index))
        return take_immediate(text, &out->offset);
    if (!syntax_take(text, ","))
        return true;
    int64_t shift;
    if (!syntax_take(text, "lsl") || !take_immediate(text, &shift) || shift < 0 || shift > 4)
        return false;
    out->scale = (uint8_t)(1U << shift);
    return true;
}

bool a64_parse_operand(const char *text, struct written_operand *out)
{
    *out = (struct written_operand){.base = NO_REGISTER, .index = NO_REGISTER, .scale = 1};
    out->is_in_memory = syntax_take(&text, "[");
    if (out->is_in_memory)
        return take_register(&text, "x", &out->base) &&
               (!syntax_take(&text, ",") || take_offset(&text, out)) && syntax_take(&text, "]") &&
               !*text;
    return (take_register(&text, "x", &out->base) || take_register(&text, "w", &out->base) ||
            syntax_take_word(&text, "xzr") || syntax_take_word(&text, "wzr") ||
            take_immediate(&text, &out->offset)) &&
           !*text;
}
