#include "base/demangle.h"

#include <setjmp.h>
#include <string.h>

/* Or libiberty.h declares basename, and differently from string.h. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

enum {
    MAX_DEMANGLED = 1 << 14
};

/* A short symbol can expand exponentially, so output is collected here, and a jump stops the
 * demangler when there is too much. Its callback interface keeps its state on the stack. */
struct demangled {
    jmp_buf overflow;
    size_t size;
    char text[MAX_DEMANGLED];
};

static void collect(const char *text, size_t size, void *context)
{
    struct demangled *out = context;
    if (size >= sizeof out->text - out->size)
        longjmp(out->overflow, 1);
    memcpy(out->text + out->size, text, size);
    out->size += size;
    out->text[out->size] = '\0';
}

static bool demangle_into(struct demangled *out, const char *symbol, int options)
{
    if (setjmp(out->overflow))
        return false;
    /* Rust first: its older symbols are valid C++ ones too. */
    if (rust_demangle_callback(symbol, options, collect, out))
        return out->size > 0;
    out->size = 0;
    return cplus_demangle_v3_callback(symbol, options, collect, out) && out->size > 0;
}

char *demangle(const char *symbol, bool with_parameters)
{
    /* "@plt" is no part of the mangling. ".cold" is, but would be dropped with the parameters.
     * Rust's older symbols have dots of their own, in pairs. */
    bool keep_clone = !with_parameters && !strstr(symbol, "..");
    size_t length = strcspn(symbol, keep_clone ? "@." : "@");
    AUTO(mem_drop) char *mangled = text_format("%.*s", (int)length, symbol);
    AUTO(mem_drop) struct demangled *demangled = mem_resize(NULL, 1, sizeof *demangled);
    demangled->size = 0;
    if (!demangle_into(demangled, mangled, DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0)))
        return text_copy(symbol);
    return text_format("%s%s", demangled->text, symbol + length);
}
