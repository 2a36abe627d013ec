/* Operands in AT&T syntax: %eax, $5, -8(%rbp), 4+table(%rip), table(,%rax,8). */
#include "arch/syntax.h"

#include "arch/x86_64/decode.h"

static const char *const names[X64_REGISTERS][4] = {
    {"rax", "eax", "ax", "al"},      {"rcx", "ecx", "cx", "cl"},
    {"rdx", "edx", "dx", "dl"},      {"rbx", "ebx", "bx", "bl"},
    {"rsp", "esp", "sp", "spl"},     {"rbp", "ebp", "bp", "bpl"},
    {"rsi", "esi", "si", "sil"},     {"rdi", "edi", "di", "dil"},
    {"r8", "r8d", "r8w", "r8b"},     {"r9", "r9d", "r9w", "r9b"},
    {"r10", "r10d", "r10w", "r10b"}, {"r11", "r11d", "r11w", "r11b"},
    {"r12", "r12d", "r12w", "r12b"}, {"r13", "r13d", "r13w", "r13b"},
    {"r14", "r14d", "r14w", "r14b"}, {"r15", "r15d", "r15w", "r15b"},
};

/* By one of its first `widths` names. */
static bool take_register(const char **text, size_t widths, uint8_t *out)
{
    if (!syntax_take(text, "%"))
        return false;
    for (unsigned reg = 0; reg < X64_REGISTERS; reg++)
        for (size_t width = 0; width < widths; width++)
            if (syntax_take_word(text, names[reg][width])) {
                *out = (uint8_t)reg;
                return true;
            }
    return false;
}

static bool take_index(const char **text, struct written_operand *out)
{
    int64_t scale = 1;
    if (!take_register(text, 1, &out->index) ||
        (syntax_take(text, ",") && !syntax_take_number(text, &scale)))
        return false;
    out->scale = (uint8_t)scale;
    return scale == 1 || scale == 2 || scale == 4 || scale == 8;
}

static bool take_address(const char **text, struct written_operand *out)
{
    if (**text != '(' && !syntax_take_sum(text, out))
        return false;
    if (syntax_take(text, "(%rip)"))
        return out->symbol.size > 0;
    if (!syntax_take(text, "("))
        return true;
    return (**text == ',' || take_register(text, 1, &out->base)) &&
           (!syntax_take(text, ",") || take_index(text, out)) && syntax_take(text, ")");
}

bool x64_parse_operand(const char *text, struct written_operand *out)
{
    *out = (struct written_operand){.base = NO_REGISTER, .index = NO_REGISTER, .scale = 1};
    if (*text == '%')
        return take_register(&text, COUNT_OF(names[0]), &out->base) && !*text;
    if (syntax_take(&text, "$"))
        return syntax_take_sum(&text, out) && !*text;
    out->is_in_memory = true;
    return take_address(&text, out) && !*text;
}
