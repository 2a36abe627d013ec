/* Two plugins that take turns at one address. Their users find them through the run path. */
#pragma once

#include "check.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>

unsigned plugin_apply(unsigned value);

/* Loads a plugin, checks what it makes of 5, and unloads it. Returns where it was. */
static inline uintptr_t plugin_try(const char *file, unsigned expected)
{
    void *library = dlopen(file, RTLD_NOW);
    CHECK(library);
    unsigned (*apply)(unsigned) = (unsigned (*)(unsigned))dlsym(library, "plugin_apply");
    CHECK(apply && apply(5) == expected);
    Dl_info place;
    CHECK(dladdr((void *)apply, &place));
    CHECK(dlclose(library) == 0);
    return (uintptr_t)place.dli_fbase;
}

/* Returns whether they had the same address. */
static inline bool plugin_try_both(void)
{
    return plugin_try("libdoubling.so", 10) == plugin_try("libsquaring.so", 25);
}
