/* Small objects of one size, which can all die together. All zero is empty. */
#pragma once

#include "base/core.h"

struct pool {
    struct pool_page *page;
    size_t used;
    struct pool_spare *spares;
};

/* Returns zeroed memory, aligned for 64-bit members. The size is at most a few KiB. */
__attribute__((returns_nonnull)) void *pool_alloc(struct pool *pool, size_t size);
void pool_release(struct pool *pool, void *object);
void pool_free(struct pool *pool);
