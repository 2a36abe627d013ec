#include "tool/module_pattern.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

/* What a demangler may write although the symbol does not have it. */
static const char VOCABULARY[] =
    "std allocator basic_string basic_istream basic_ostream basic_iostream char_traits "
    "void bool wchar_t char8_t char16_t char32_t unsigned short long __int128 float double "
    "__float128 _Float16 _Float32x _Float64x _Float128x bfloat16_t decimal32 decimal64 decimal128 "
    "half _Complex _Imaginary __vector const volatile restrict noexcept throw transaction_safe "
    "decltype nullptr auto true false operator new delete co_await sizeof alignof typeid this "
    "static_cast dynamic_cast const_cast reinterpret_cast anonymous namespace lambda unnamed "
    "type parm default arg string literal non virtual covariant return thunk to TLS init wrapper "
    "function for clone global constructors destructors keyed hidden alias initializer module "
    "typename template abi "
    "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 closure shim dyn mut fn unsafe "
    "extern";

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((uint8_t)text[length]) || text[length] == '_')
        length++;
    return length;
}

/* Mangling keeps identifiers as they are. Looking for one spares demangling nearly all symbols. */
static char *longest_identifier(const char *text)
{
    const char *best = text;
    size_t best_length = 0;
    for (size_t length; *text && *text != '['; text += MAX(length, 1)) {
        length = word_length(text);
        if (length > best_length && !isdigit((uint8_t)*text) &&
            !memmem(VOCABULARY, sizeof VOCABULARY, text, length)) {
            best = text;
            best_length = length;
        }
    }
    return text_format("%.*s", (int)best_length, best);
}

struct name_pattern name_pattern_new(const char *text)
{
    const char *version = strchrnul(text, '@');
    char *name = text_format("%.*s", (int)(version - text), text);
    return (struct name_pattern){
        .name = name,
        .version = *version ? version + strspn(version, "@") : NULL,
        .word = longest_identifier(name),
        .is_literal = !strpbrk(name, "*?[\\"),
        .has_parameters = strchr(name, '('),
    };
}

void name_pattern_free(struct name_pattern *pattern)
{
    free(pattern->name);
    free(pattern->word);
}

bool name_pattern_is_ambiguous(const struct name_pattern *pattern)
{
    return !pattern->is_literal &&
           (strpbrk(pattern->name, "(<[") || strstr(pattern->name, "operator"));
}

const char *alias_symbol(struct module_file *file, const struct image_alias *alias)
{
    const char *stem = alias->symbol.stem;
    const char *version = strchr(stem, '@');
    if (!version)
        return stem;
    AUTO(mem_drop) char *bare = text_format("%.*s", (int)(version - stem), stem);
    return texts_keep(&file->texts, bare);
}

static bool fits(const struct name_pattern *pattern, const char *name)
{
    return pattern->is_literal ? strcmp(pattern->name, name) == 0
                               : fnmatch(pattern->name, name, 0) == 0;
}

/* Nobody writes the tag in name[abi:cxx11]. */
static bool fits_without_tags(const struct name_pattern *pattern, const char *name)
{
    if (!strstr(name, "[abi:"))
        return false;
    AUTO(mem_drop) char *plain = text_copy(name);
    for (char *tag = plain, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
    return fits(pattern, plain);
}

static bool fits_demangled(const struct name_pattern *pattern, const char *name)
{
    return fits(pattern, name) || fits_without_tags(pattern, name);
}

bool name_pattern_fits(const struct name_pattern *pattern, struct module_file *file,
                       const struct image_alias *alias)
{
    if (!strstr(alias->symbol.stem, pattern->word) ||
        (pattern->version && (!alias->version || fnmatch(pattern->version, alias->version, 0))))
        return false;
    const char *symbol = alias_symbol(file, alias);
    if (fits(pattern, symbol))
        return true;
    bool is_mangled = symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
    return is_mangled && (fits_demangled(pattern, module_file_demangle(file, symbol, false)) ||
                          (pattern->has_parameters &&
                           fits_demangled(pattern, module_file_demangle(file, symbol, true))));
}
